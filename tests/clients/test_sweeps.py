"""Fault sweeps."""

import pytest

import htpsim
from tests.support import line_with, rules


def careful(dev):
    with dev.alloc(8) as buffer, dev.session() as session, session.map(buffer):
        pass


def leaks_on_failure(dev):
    buffer = dev.alloc(8)
    dev.session().close()
    buffer.close()


def crashes_in_cleanup(dev):
    try:
        buffer = dev.alloc(8)
    finally:
        buffer.close()


def retries_what_is_stale(dev):
    with dev.alloc(8) as buffer, dev.kernel("copy") as kernel:
        try:
            kernel.invoke([buffer], [buffer])
        except htpsim.DeviceError:
            kernel.invoke([buffer], [buffer])


@pytest.mark.parametrize("over_http", [False, True])
def test_careful_code_passes(server, over_http):
    report = htpsim.sweep(careful, url=server.url if over_http else None)
    assert (report, report.calls, report.runs) == ([], 4, 8)


def test_a_leak_is_reported_at_the_call_that_failed():
    (point,) = report = htpsim.sweep(leaks_on_failure)
    assert (point.nth, point.call, point.effect) == (2, "open_session", "fail")
    assert point.site == line_with(leaks_on_failure, "session")
    assert f"leak: buffer-1 (made at {line_with(leaks_on_failure, 'alloc')})" in repr(report)


def test_a_crash_in_the_error_path_is_reported():
    (point,) = htpsim.sweep(crashes_in_cleanup)
    assert isinstance(point.crash, UnboundLocalError)


def test_only_the_second_meeting_with_a_restart_is_the_codes_fault():
    (point,) = htpsim.sweep(retries_what_is_stale)
    assert (point.effect, rules(point.errors)) == ("restart", ["stale-after-restart"])


@pytest.mark.parametrize(("chained", "raises", "points"), [(1, (), 0), (0, (), 1), (0, OSError, 0)])
def test_code_may_raise_an_error_of_its_own(chained, raises, points):
    def translates(dev):
        try:
            dev.alloc(8).close()
        except htpsim.DeviceError as error:
            raise OSError("no memory") from (error if chained else None)

    assert len(htpsim.sweep(translates, raises=raises)) == points


@pytest.mark.parametrize("ending", ["close", "reset"])
def test_code_that_is_wrong_with_no_fault_is_reported_once(ending):
    (point,) = htpsim.sweep(lambda dev: (dev.alloc(8), getattr(dev, ending)()))
    assert (point.nth, rules(point.leaks)) == (0, ["leak"])


def test_an_unknown_effect_is_refused():
    with pytest.raises(htpsim.InvalidRequest, match="no effect 'explode'"):
        htpsim.sweep(careful, effects=["explode"])


def test_a_function_that_would_not_run_is_refused():
    with pytest.raises(htpsim.InvalidRequest, match="runs nothing"):
        htpsim.sweep(lambda dev: (yield))
