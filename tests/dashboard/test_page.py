import json

import pytest
from playwright.sync_api import expect

from htpsim_device.replay.journal_file import read_journal
from tests.dashboard import scene
from tests.dashboard.browsing import report_on
from tests.support import KIB, MIB, ROOT, declared, next_line, refused, registered, serving

MARKUP = "<img src=x onerror=document.title='owned'></script><!--$data"


def test_a_new_finding_arrives_and_opens_to_its_history_from_the_keyboard(page, watched):
    made = next_line()
    buffer = watched.alloc(64, name="frame")
    buffer.close()
    expect(page.locator(".finding")).to_have_count(0)
    with refused("use-after-free"):
        buffer.read()
    finding = page.locator(".finding", has_text="use-after-free")
    finding.locator("summary").press("Enter")
    expect(finding.locator(".history li")).to_contain_text([made, "free buffer-1", "read"])

    with refused("double-free"):
        buffer.close()
    expect(page.locator("#summary")).to_contain_text("2 errors")
    expect(finding.locator("summary")).to_be_focused()
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")
    readout = page.locator("#timeline .readout")
    expect(readout).to_contain_text("Call 3: read buffer-1")
    page.keyboard.press("ArrowLeft")
    expect(readout).to_contain_text("Call 2: free buffer-1")
    page.keyboard.type("++nn")
    expect(readout).to_contain_text("refused · double-free")


def test_a_fragmented_pool_shows_its_gaps_to_scale(page, watched):
    scene.fragment(watched)
    pool = page.locator(".map", has_text="reservation-1 'scratch'")
    expect(pool).to_contain_text("fragmented")
    expect(pool).to_contain_text("1.5 MiB used, 1.5 MiB free in 3 gaps, largest gap 512 KiB")
    sixth_px = pool.locator(".bar").bounding_box()["width"] / 6
    widths = [gap.bounding_box()["width"] for gap in pool.locator(".gap").all()]
    assert widths == pytest.approx([sixth_px] * 3, abs=2)
    pool.locator(".bar").press("ArrowRight")
    expect(pool.locator(".readout")).to_have_text("Free: 512 KiB at 0x80000")
    page.keyboard.press("ArrowRight")
    expect(pool.locator(".readout")).to_have_text("buffer-3 'tile 2': 512 KiB at 0x100000")


def use_markup_as_every_name(dev):
    ctx = dev.context(dev.session(name=MARKUP))
    shared = registered(dev, ctx, [1, 2, 3, 4], name=MARKUP)
    graph = declared(ctx, KIB, name=MARKUP)
    graph.run({"x": shared})
    graph.run({"x": shared.buffer.tensor("float32", 4)})
    dev.process(MARKUP).reserve_vtcm(4 * KIB, name=MARKUP).alloc(KIB, name=MARKUP)


def expect_markup_as_text(page):
    expect(page.locator("#vtcm .map")).to_have_count(2)
    for section in "findings", "flows", "vtcm", "address-spaces", "buffers":
        expect(page.locator(f"#{section}")).to_contain_text(MARKUP)
    expect(page.locator(".chip small")).to_contain_text(
        ["copied 16 B", "shared 16 B", "shared 32 B"]
    )
    assert (page.locator("img").count(), "owned" in page.title()) == (0, False)


def test_names_stay_text(page, watched):
    use_markup_as_every_name(watched)
    expect_markup_as_text(page)


def test_a_name_cannot_turn_its_neighbours_round(page, watched):
    watched.reserve_vtcm(4 * KIB).alloc(KIB, name="\u202eeman\0")
    for section in "vtcm", "buffers":
        expect(page.locator(f"#{section}")).to_contain_text(r"\u202eeman\x00")


def test_names_stay_text_in_a_report(page, local, tmp_path):
    use_markup_as_every_name(local)
    local.save_journal(tmp_path / "journal.json")
    report_on(page, tmp_path / "journal.json", tmp_path)
    expect_markup_as_text(page)


def test_a_report_of_version_1_is_drawn_in_light_and_dark(page, tmp_path):
    report_on(page, ROOT / "tests" / "replay" / "version-1.json", tmp_path)
    expect(page.locator("#summary")).to_contain_text("11 errors")
    expect(page.locator("body")).to_have_css("background-color", "rgb(243, 244, 247)")
    canvas = page.locator("canvas")
    pictures = {picture_of(canvas)}
    page.get_by_label("Spread by").select_option("order")
    pictures.add(picture_of(canvas))
    page.emulate_media(color_scheme="dark")
    expect(page.locator("body")).to_have_css("background-color", "rgb(16, 20, 27)")
    page.evaluate("new Promise(requestAnimationFrame)")
    pictures.add(picture_of(canvas))
    assert len(pictures) == 3


def test_ten_thousand_buffers_make_a_small_page_that_finds_any(page, local, tmp_path):
    pool = local.reserve_vtcm(10_000 * 128)
    for number in range(10_000):
        pool.alloc(128, name=f"tile {number}")
    local.save_journal(tmp_path / "journal.json")
    report_on(page, tmp_path / "journal.json", tmp_path)
    expect(page.locator("#buffers .note")).to_have_text("10,000 buffers, 1.22 MiB")
    assert page.locator("body *").count() < 1000
    page.keyboard.type("/TILE 9876")
    expect(page.locator("#buffers tbody tr")).to_contain_text(["buffer-9877"])


def test_it_lists_the_devices_saves_files_and_outlives_a_device(page, server, watched):
    watched.alloc(64, name="kept")
    with page.expect_download() as trace:
        page.get_by_role("button", name="Save trace").click()
    assert json.loads(trace.value.path().read_bytes()) == watched.trace()
    with page.expect_download() as journal:
        page.get_by_role("button", name="Save journal").click()
    assert read_journal(journal.value.path()).buffers[0].name == "kept"

    expect(page.locator("#buffers")).to_contain_text("kept")
    watched.close()
    expect(page.get_by_role("status")).to_have_text("This device has ended")
    expect(page.locator("#buffers")).to_contain_text("kept")
    page.locator('a[href="#default"]').press("Enter")
    expect(page.get_by_role("heading", level=1)).to_contain_text("default")
    expect(page.locator("#buffers")).not_to_contain_text("kept")


@pytest.mark.parametrize("sizes", [[128] * 20, [128] * 190, [128, 10 * KIB] * 99, [10 * KIB] * 190])
def test_many_small_blocks_leave_a_map_to_scale(page, local, tmp_path, sizes):
    pool = local.reserve_vtcm(2 * MIB)
    for size in sizes:
        pool.alloc(size)
    rest_bytes = pool.alloc(2 * MIB - sum(sizes)).size
    local.save_journal(tmp_path / "journal.json")
    report_on(page, tmp_path / "journal.json", tmp_path)
    bar = page.get_by_label("Map of reservation-1")
    for width_px in 1280, 360:
        page.set_viewport_size({"width": width_px, "height": 800})
        share = bar.locator("> div").last.bounding_box()["width"] / bar.bounding_box()["width"]
        assert share == pytest.approx(rest_bytes / (2 * MIB), rel=0.12)
        assert page.evaluate("document.documentElement.scrollWidth") == width_px
        assert page.locator("td").first.evaluate("id => id.scrollWidth <= id.clientWidth")


def picture_of(canvas):
    return canvas.evaluate("canvas => canvas.toDataURL()")


def test_calls_that_take_no_time_are_spread_by_their_order(page, watched):
    scene.fragment(watched)
    expect(page.locator("#timeline .note")).to_have_text("11 calls, in order, as none takes time")
    shown = picture_of(page.locator("canvas"))
    page.get_by_label("Spread by").select_option("order")
    assert picture_of(page.locator("canvas")) == shown


def zoomed_on_the_scene(page, watched, first_key):
    scene.play(watched)
    expect(page.locator("#summary")).to_contain_text("2 errors")
    canvas = page.locator("canvas")
    for key in first_key, "+", "+":
        canvas.press(key)
    return canvas


def test_a_zoomed_timeline_starts_afresh_at_a_reset(page, watched):
    canvas = zoomed_on_the_scene(page, watched, "End")
    watched.reset()
    watched.advance_clock(100_000)
    expect(page.locator("#timeline .note")).to_have_text("2 calls")
    shown = picture_of(canvas)
    canvas.press("0")
    assert picture_of(canvas) == shown


def test_it_says_when_calls_are_too_old_to_show(page, watched):
    canvas = zoomed_on_the_scene(page, watched, "Home")
    for _ in range(2000):
        watched.advance_clock(1)
    expect(page.locator("#summary")).to_contain_text("none on hidden copies in the latest 2,000")
    expect(page.locator("#summary")).to_contain_text(f"{watched.stats().time_us / 1000:.3} ms")
    canvas.press("End")
    page.locator(".finding summary").first.press("Enter")
    page.get_by_role("button", name="Show on the timeline").press("Enter")
    expect(page.locator("#timeline .readout")).to_contain_text("is older than those shown")


def test_a_link_to_no_device_shows_nothing_of_the_last(page, server, watched):
    page.goto(f"{server.url}/#absent")
    expect(page.get_by_role("status")).to_have_text("There is no such device")
    expect(page.locator("h1")).to_be_empty()
    expect(page).to_have_title("htpsim")


def test_it_loads_with_no_token_and_then_asks_for_it(page, tmp_path):
    with serving(tmp_path, "--token", "sésame") as server:
        assert page.goto(server.url).status == 200
        expect(page.get_by_label("This server needs its token")).to_be_focused()
        page.keyboard.type("wrong\n")
        expect(page.get_by_role("alert")).to_have_text("That is not this server's token.")
        page.keyboard.type("sésame\n")
        expect(page.get_by_role("status")).to_have_text("Live")
        page.reload()
        expect(page.get_by_role("heading", level=1)).to_contain_text("default")
    expect(page.get_by_role("status")).to_have_text("The server does not answer")
