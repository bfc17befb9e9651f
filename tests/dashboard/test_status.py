"""The live page says which device it shows, and how fresh its view of that device is."""

import contextlib
import os
import re
import signal
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import httpx2
import pytest
from playwright.sync_api import expect

import htpsim
from htpsim_device.control.views.calls import LATEST_CALLS
from htpsim_device.replay.journal_file import read_journal
from tests.dashboard import scene
from tests.native.building import compile_c
from tests.server.probes import workers
from tests.support import refused, registered, serving, unary


@pytest.fixture(scope="module")
def own_server(tmp_path_factory):
    """A server that these tests may stall, and whose list of devices stays short."""
    folder = tmp_path_factory.mktemp("dashboard")
    with serving(folder) as running:
        yield running


@pytest.fixture
def named():
    """A function that makes a device with a name, which lasts as long as its server."""

    def make(server, name):
        made = httpx2.post(f"{server.url}/v1/devices", json={"name": name}).json()
        return connections.enter_context(htpsim.connect(made["url"]))

    with contextlib.ExitStack() as connections:
        yield make


def break_a_rule(dev):
    buffer = dev.alloc(64)
    buffer.close()
    with refused("use-after-free"):
        buffer.read()


def status(page):
    return page.get_by_role("status")


def link_to(page, dev):
    return page.locator(f'nav a[href="#{dev.id}"]')


def test_a_deleted_default_is_said_to_be_made_afresh(page, own_server):
    default = f"{own_server.url}/v1/devices/default"
    httpx2.post(f"{default}/buffers", json={"size": 8, "name": "first"})
    page.goto(f"{own_server.url}/#default")
    expect(page.locator("#buffers")).to_contain_text("first")
    httpx2.delete(default)
    httpx2.post(f"{default}/buffers", json={"size": 8, "name": "second"})
    expect(page.locator("#buffers")).to_contain_text("second")
    expect(status(page)).to_have_text("Made afresh")

    page.get_by_role("link", name="See the earlier one").click()
    expect(status(page)).to_have_text("This device has ended")
    expect(page.locator("#buffers")).to_contain_text("first")
    page.go_back()
    expect(status(page)).to_have_text("Live")


def test_a_restart_makes_default_afresh_and_passes_no_lost_device_off_as_clean(
    page, tmp_path, named
):
    lost = page.context.new_page()
    with serving(tmp_path) as first:
        dev = named(first, "lost")
        dev.alloc(8)
        lost.goto(f"{first.url}/#{dev.id}")
        expect(lost.locator("#findings")).to_contain_text("No rule has been broken")
        page.goto(f"{first.url}/#default")
        expect(status(page)).to_have_text("Live")
    expect(status(page)).to_have_text("The server does not answer")
    with serving(tmp_path, "--port", first.url.rpartition(":")[2]):
        expect(status(page)).to_have_text("Made afresh")
        expect(page.locator("#notice")).to_contain_text("the server restarted")
        page.get_by_role("button", name="Dismiss").click()
        expect(status(page)).to_have_text("Live")

        expect(status(lost)).to_have_text("This device has ended")
        expect(lost.locator("#notice")).to_contain_text("may lack its last calls and findings")
        expect(lost.locator("#findings")).to_contain_text("None had been found when")
        expect(lost.locator("#summary .good")).to_have_count(0)
        expect(lost.get_by_role("button", name="Save trace")).to_be_hidden()


def test_a_reset_does_not_pass_for_a_clean_run(page, watched):
    expect(page.locator("#findings")).to_contain_text("No call has been made.")
    break_a_rule(watched)
    expect(page.locator("#summary")).to_contain_text("1 error")
    watched.reset()
    expect(page.locator("#findings")).to_contain_text("No rule has been broken since the reset.")
    expect(status(page)).to_have_text("Reset")


def test_a_reset_is_noticed_even_if_it_is_too_old_for_the_timeline(page, watched):
    break_a_rule(watched)
    expect(page.locator("#summary")).to_contain_text("1 error")
    set_hidden(page, True)
    watched.reset()
    for _ in range(LATEST_CALLS):
        watched.advance_clock(1)
    set_hidden(page, False)
    expect(page.locator("#findings")).to_contain_text("No rule has been broken since the reset.")
    expect(status(page)).to_have_text("Reset")


def set_hidden(page, is_hidden):
    """Tell the page that its tab is hidden or shown, which a headless browser never does."""
    script = """value => {
        Object.defineProperty(document, "hidden", { value, configurable: true });
        document.dispatchEvent(new Event("visibilitychange", { bubbles: true }));
    }"""
    page.evaluate(script, is_hidden)


def expect_no_claim(page, status_text):
    expect(status(page)).to_have_text(status_text)
    expect(page.locator("#findings")).to_contain_text("None had been found when")
    expect(page.locator("#summary .good")).to_have_count(0)


def test_a_view_that_could_not_be_renewed_claims_nothing(page, watched):
    def answer_views_with(**response):
        for part in "overview*", "final":
            page.route(f"**/{part}", lambda route: route.fulfill(**response))

    watched.alloc(8)
    expect(page.locator("#findings")).to_contain_text("No rule has been broken")
    answer_views_with(body="<h1>A proxy's page</h1>")
    expect_no_claim(page, "The device's state could not be shown")
    page.unroute_all()
    expect(status(page)).to_have_text("Live")

    answer_views_with(status=404, json={})  # As while a device is closing.
    set_hidden(page, True)
    expect_no_claim(page, "Paused")
    set_hidden(page, False)
    expect_no_claim(page, "Loading")
    page.unroute_all()
    expect(status(page)).to_have_text("Live")

    answer_views_with(status=404, json={})
    break_a_rule(watched)
    expect(link_to(page, watched)).to_contain_text("1 error")
    expect_no_claim(page, "Loading")
    watched.close()
    expect(link_to(page, watched)).to_contain_text("ended")
    expect_no_claim(page, "Loading")


def test_the_address_names_the_device_that_is_shown(page, own_server, named):
    older = named(own_server, "older")
    older.alloc(8, name="shown")
    page.goto(own_server.url)
    expect(page.locator("#buffers")).to_contain_text("shown")
    newer = named(own_server, "newer")
    expect(link_to(page, newer)).to_be_visible()
    elsewhere = page.context.new_page()
    elsewhere.goto(page.url)
    for each in page, elsewhere:
        expect(each.locator("h1")).to_contain_text("older")
        expect(each).to_have_url(f"{own_server.url}/#{older.id}")


def test_the_address_keeps_up_with_a_page_that_waits_for_a_first_call(page, own_server, named):
    idle = named(own_server, "idle")
    page.goto(own_server.url)
    expect(page).to_have_url(f"{own_server.url}/#{idle.id}")
    with htpsim.connect(own_server.socket_url) as brief:
        break_a_rule(brief)
    expect(page.locator("#summary")).to_contain_text("1 error")
    expect(page).to_have_url(f"{own_server.url}/#{brief.id}")


@contextlib.contextmanager
def stopped(pid):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
    finally:
        os.kill(pid, signal.SIGCONT)


def test_a_device_in_a_long_run_is_busy_and_holds_up_no_other(page, own_server, named):
    slow, other = named(own_server, "slow"), named(own_server, "other")
    ctx = slow.context()
    graph, x = unary(ctx), registered(slow, ctx, [1, 2, 3, 4])
    other.alloc(8, name="of the other")
    page.goto(f"{own_server.url}/#{slow.id}")
    expect(status(page)).to_have_text("Live")
    with ThreadPoolExecutor() as threads, contextlib.ExitStack() as stalled:
        for pid in workers(own_server):
            stalled.enter_context(stopped(pid))
        threads.submit(graph.run, {"x": x})
        expect(status(page)).to_have_text("Busy")
        expect(page.locator("#notice")).to_contain_text(re.compile(r"execute has run for \d+ s"))
        link_to(page, other).click()
        expect(page.locator("#buffers")).to_contain_text("of the other")
        expect(status(page)).to_have_text("Live")

        link_to(page, slow).click()
        expect(page.locator("h1")).to_contain_text("slow")
        expect(status(page)).to_have_text("Busy")
        expect(page.locator("#view")).to_be_hidden()
    expect(status(page)).to_have_text("Live")


def test_a_stopped_server_is_said_not_to_answer(page, own_server, named):
    first, second = named(own_server, "first"), named(own_server, "second")
    page.goto(f"{own_server.url}/#{first.id}")
    expect(status(page)).to_have_text("Live")
    with stopped(own_server.process.pid):
        expect(status(page)).to_have_text("The server does not answer")
        link_to(page, second).click()
        expect(page.locator("h1")).to_contain_text("second")
        expect(page.locator("#view")).to_be_hidden()
    expect(status(page)).to_have_text("Live")


def test_a_device_that_breaks_a_rule_and_ends_at_once_shows_its_final_state(page, watched):
    watched.alloc(64, name="forgotten")
    break_a_rule(watched)
    watched.close()
    expect(status(page)).to_have_text("This device has ended")
    for _ in "watched to its end", "opened afterwards":
        expect(page.locator(".finding summary strong")).to_have_text(["use-after-free", "leak"])
        expect(page.locator("#buffers")).to_contain_text("forgotten")
        page.reload()
    with page.expect_download() as journal:
        page.get_by_role("button", name="Save journal").click()
    calls = [entry.call for entry in read_journal(journal.value.path()).calls]
    assert calls == ["alloc", "alloc", "free", "read"]


def test_an_ended_device_is_plain_wherever_the_page_is_scrolled(page, watched):
    page.set_viewport_size({"width": 400, "height": 600})
    scene.play(watched)
    expect(page.locator("#summary")).to_contain_text("2 errors")
    page.locator("#buffers tbody tr").last.scroll_into_view_if_needed()
    watched.close()
    expect(status(page)).to_have_text("This device has ended")
    expect(page.locator("#summary")).not_to_be_in_viewport()
    expect(status(page)).to_be_in_viewport(ratio=1)


def test_open_findings_and_filters_stay_behind_with_their_device(page, own_server, named):
    first, second = named(own_server, "first"), named(own_server, "second")
    for dev in first, second:
        break_a_rule(dev)
    second.alloc(8, name="of the second")
    page.goto(f"{own_server.url}/#{first.id}")
    page.locator(".finding summary").click()
    page.get_by_label("Freed too").check()
    page.get_by_label("Filter buffers").fill("no such name")
    page.get_by_label("Spread by").select_option("order")
    link_to(page, second).click()
    expect(page.locator("#buffers tbody tr")).to_contain_text(["of the second"])
    expect(page.locator(".finding")).not_to_have_attribute("open", "")
    expect(page.get_by_label("Freed too")).not_to_be_checked()
    expect(page.get_by_label("Spread by")).to_have_value("time")


def test_the_list_marks_devices_with_new_findings(page, own_server, named):
    shown, other = named(own_server, "shown"), named(own_server, "other")
    page.goto(f"{own_server.url}/#{shown.id}")
    for dev in shown, other:
        break_a_rule(dev)
    expect(link_to(page, other)).to_contain_text("1 error")
    expect(page.locator("#summary")).to_contain_text("1 error")
    expect(link_to(page, other).locator(".badge")).to_have_text("new")
    expect(link_to(page, shown).locator(".badge")).to_have_count(0)

    link_to(page, other).click()
    expect(status(page)).to_have_text("Live")
    page.reload()
    break_a_rule(shown)
    expect(link_to(page, shown).locator(".badge")).to_have_text("new")
    link_to(page, shown).click()
    expect(page.locator("#summary")).to_contain_text("2 errors")
    expect(link_to(page, other).locator(".badge")).to_have_count(0)


def test_run_serves_the_page_until_it_has_shown_the_programs_end(page, tmp_path, own_cache):
    program = compile_c(Path(__file__).with_name("watched.c"), tmp_path)
    command = [sys.executable, "-m", "htpsim", "run", "--dashboard", "--", program]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as run:
        url = run.stderr.readline().split()[-1]
        assert url.startswith("http://127.0.0.1:")
        page.goto(url)
        expect(page.locator(".finding .site")).to_contain_text(["watched.c:17"])
        expect(page).to_have_title("watched · htpsim")
        expect(page.locator("#queues")).to_contain_text("2 packets waiting")
        expect(page.locator(".chip small")).to_have_text("copied 32 B total, 2 uses")
        expect(page.locator("#address-spaces .legend")).to_contain_text("rings")
        expect(page.locator("nav a")).to_have_count(1)
        # Other users of the machine can reach the port, so it offers no call that changes anything.
        assert httpx2.post(f"{url}v1/devices").status_code == 404
        rebound = httpx2.get(f"{url}dashboard/devices", headers={"Host": "other.test"})
        assert rebound.status_code == 403
        set_hidden(page, True)  # Its user has gone back to the terminal.
        assert "2 findings, 1 failing" in run.communicate("\n")[1]
    assert run.returncode == 1
    expect(page.locator("#notice")).to_contain_text("The server does not answer")
    expect(status(page)).to_have_text("This device has ended")
    expect(page.locator(".finding summary strong")).to_have_text(["double-free", "leak"])
