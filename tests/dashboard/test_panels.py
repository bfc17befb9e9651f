"""Each panel's figures and names are true and readable, with a finger as with a pointer."""

import json

import pytest
from playwright.sync_api import expect

import htpsim
from tests.dashboard import scene
from tests.dashboard.browsing import report_on
from tests.support import KIB, MIB, declared, refused, registered

PHONE = {"width": 400, "height": 800}


@pytest.fixture
def show(page, local, tmp_path):
    """A function that opens the report of `local`."""

    def open_report(name="journal.json"):
        local.save_journal(tmp_path / name)
        report_on(page, tmp_path / name, tmp_path)

    return open_report


def test_shared_weights_are_shown_under_their_live_holders(page, local, show):
    ctx = local.context()
    first, _, _ = (declared(ctx, 2048 * MIB, name=name, weights="w") for name in ("a", "b", "c"))
    first.close()
    with refused("address-space-exhausted"):
        declared(ctx, 2048 * MIB)
    show()
    bar = page.get_by_label("Map of session-1")
    expect(bar.locator(".weights")).to_have_text("b +1")
    bar.focus()
    for holding in page.locator("#address-spaces .readout"), page.locator(".finding pre"):
        expect(holding).to_contain_text("weights of graph-2 'b' and graph-3 'c'")
        expect(holding).not_to_contain_text("graph-1")


def test_a_groups_spill_fill_is_shown_under_its_live_members(page, local, show):
    first = local.context(name="first", spill_fill_bytes=2048 * MIB)
    second = local.context(name="second", spill_fill_group=first)
    first.close()
    with refused("address-space-exhausted"):
        declared(second, 2048 * MIB)
    show()
    expect(page.locator(".bar .spill-fill")).to_have_text("second")
    expect(page.locator(".finding pre")).to_contain_text("spill-fill of context-2 'second',")


def test_a_freed_buffer_that_is_still_mapped_is_said_to_be_freed(page, tmp_path):
    with htpsim.Device(mode="faithful") as dev:
        buffer = dev.alloc(MIB, name="frame")
        dev.session().map(buffer)
        buffer.close()
        dev.save_journal(tmp_path / "journal.json")
    report_on(page, tmp_path / "journal.json", tmp_path)
    page.get_by_label("Map of session-1").focus()
    expect(page.locator("#address-spaces .readout")).to_contain_text("(freed, but still mapped)")


def test_a_flow_gives_its_total_and_its_count(page, local, show):
    source, target = local.alloc(MIB, "heap"), local.alloc(MIB)
    copy = local.kernel("copy")
    for size in MIB, 16:
        copy.invoke([source.tensor("uint8", size)], [target.tensor("uint8", size)])
    show()
    expect(page.locator(".chip.copied small")).to_have_text("copied 1 MiB total, 2 runs")


def test_a_nearly_full_memory_says_what_is_free(page, local, show):
    capacity_bytes = local.capabilities().address_space_bytes
    declared(local.context(), capacity_bytes - 3 * MIB)
    local.reserve_vtcm(8 * MIB - 4 * KIB)
    show()
    heading = page.locator("#address-spaces .map > .row")
    expect(heading).to_contain_text("3.5 GiB used, 3 MiB free, largest gap 3 MiB")
    expect(page.locator("#summary .card", has_text="VTCM")).to_contain_text("4 KiB free")


def test_a_tap_on_a_map_describes_what_was_tapped(page, local, show):
    scene.fragment(local)
    page.set_viewport_size(PHONE)
    show()
    pool = page.locator(".map", has_text="reservation-1 'scratch'")
    for index, name in (2, "tile 4"), (1, "tile 2"):
        pool.locator(".bar > .buffer").nth(index).tap()
        expect(pool.locator(".readout")).to_contain_text(name)


@pytest.fixture
def timeline(page, local, show):
    """The timeline of ten calls, of which the fourth breaks a rule, and where a call is drawn."""
    buffer = local.alloc(8)
    local.advance_clock(1)
    buffer.close()
    with refused("use-after-free"):
        buffer.read()
    for _ in range(6):
        local.advance_clock(1)
    page.set_viewport_size(PHONE)
    show()
    page.locator("canvas").scroll_into_view_if_needed()
    return page.locator("canvas")


def across(canvas, share):
    """Return the x of a place that is `share` of the way along the lanes."""
    return 96 + share * (canvas.bounding_box()["width"] - 102)


def test_a_tap_on_the_timeline_describes_what_was_tapped(page, timeline):
    readout = page.locator("#timeline .readout")
    timeline.tap(position={"x": across(timeline, 1 / 7) + 3, "y": 24})  # The finding's mark.
    expect(readout).to_contain_text("Call 4: read buffer-1")
    timeline.tap(position={"x": across(timeline, 2.5 / 7), "y": 42})
    expect(readout).to_contain_text("Call 6: advance_clock")


def test_two_fingers_zoom_the_timeline(page, timeline):
    page.get_by_label("Spread by").select_option("order")
    box, touch = timeline.bounding_box(), page.context.new_cdp_session(page)
    for kind, shares in ("Start", (0.4, 0.6)), ("Move", (0.25, 0.75)), ("Move", (0.1, 0.9)):
        points = [{"x": box["x"] + across(timeline, at), "y": box["y"] + 42} for at in shares]
        touch.send("Input.dispatchTouchEvent", {"type": f"touch{kind}", "touchPoints": points})
    touch.send("Input.dispatchTouchEvent", {"type": "touchEnd", "touchPoints": []})
    timeline.tap(position={"x": across(timeline, 0.3), "y": 42})
    expect(page.locator("#timeline .readout")).to_contain_text("Call 5:")  # Unzoomed, it is 4.


def cut_texts(locator):
    return locator.evaluate_all(
        "all => all.filter(node => node.scrollWidth > node.clientWidth).map(n => n.textContent)"
    )


@pytest.mark.parametrize("width_px", [400, 1280])
def test_long_and_similar_names_can_be_read(page, local, show, width_px):
    process = local.process("p" * 60)
    ctx = process.context(process.session(name="s" * 60))
    tensor = registered(process, ctx, [1, 2, 3, 4], name="b" * 60)
    names = [f"shard {number} {phase}" for number in "01" for phase in ("prefill", "decode")]
    for name in names:
        declared(ctx, 800 * MIB, name=name).run({"x": tensor})
    process.reserve_vtcm(4 * KIB, name="r" * 60)
    with refused("wrong-process"):
        local.session().map(tensor.buffer)
    page.set_viewport_size(PHONE | {"width": width_px})
    show("j" * 60 + ".json")
    page.locator(".finding summary").first.click()

    assert page.evaluate("document.documentElement.scrollWidth") == width_px
    expect(page.locator(".user strong")).to_have_text(names)
    assert cut_texts(page.locator(".user strong, .chip > span, h3, td")) == []
    # A block has little room, so the words that all the names begin with give way first.
    endings = page.locator(".bar .weights .ending")
    expect(endings).to_have_text([name.removeprefix("shard ") for name in names])
    assert cut_texts(endings) == []


def test_a_report_names_its_run_and_saves_its_trace(page, local, show):
    local.alloc(8, name="café")
    local.kernel("copy")
    show("nightly decoder.json")
    expect(page).to_have_title("nightly decoder · htpsim")
    expect(page.locator("h1")).to_contain_text("nightly decoder")
    with page.expect_download() as trace:
        page.get_by_role("button", name="Save trace").click()
    assert trace.value.suggested_filename == "nightly decoder.trace.json"
    assert json.loads(trace.value.path().read_bytes()) == local.trace()
