"""A user's tests. Each name says how the test must end."""

import contextlib

import pytest

import htpsim


def misuse(htp):
    buffer = htp.alloc(64, name="frame")
    buffer.close()
    buffer.write(b"late")


def test_passed_plain(htp):
    assert htp.alloc(8).read() == bytes(8)


def test_failed_use_after_free(htp):
    misuse(htp)


def test_failed_swallowed(htp):
    with contextlib.suppress(htpsim.DeviceError):
        misuse(htp)


@pytest.mark.parametrize("ending", ["reset", "close"])
def test_failed_swallowed_and_wiped(htp, ending):
    with contextlib.suppress(htpsim.DeviceError):
        misuse(htp)
    getattr(htp, ending)()


def test_passed_expected(htp):
    with htp.expect("use-after-free") as caught:
        misuse(htp)
    assert "'frame'" in caught.finding.detail


def test_failed_expected_in_vain(htp):
    with htp.expect("use-after-free"):
        htp.alloc(8)


def test_failed_expected_another_rule(htp):
    with htp.expect("double-free"):
        misuse(htp)


def test_failed_the_same_mistake_outside_the_block(htp):
    buffer = htp.alloc(8)
    for excuse in (htp.expect("out-of-bounds"), contextlib.suppress(htpsim.DeviceError)):
        with excuse:
            buffer.read(9, 1)


def test_passed_allowed(htp):
    htp.allow("use-after-free")
    with pytest.raises(htpsim.DeviceError):
        misuse(htp)


def test_failed_allowed_only_in_a_block(htp):
    with htp.allow("use-after-free"):
        pass
    with pytest.raises(htpsim.DeviceError):
        misuse(htp)


def test_passed_injected(htp):
    htp.inject("alloc")
    with pytest.raises(htpsim.DeviceError):
        htp.alloc(8)


def test_failed_fault_never_fired(htp):
    htp.inject("alloc", nth=2)
    htp.alloc(8)


@pytest.mark.htp(mode="faithful")
def test_failed_let_through(htp):
    buffer = htp.alloc(8)
    buffer.close()
    buffer.close()


@pytest.mark.htp(fail_on=["hidden-copy"])
def test_failed_named_warning(htp):
    heap = htp.alloc(8, "heap")
    htp.kernel("copy").invoke([heap], [heap])


@pytest.mark.htp(fail_on=["leak"])
class TestLeaks:
    @pytest.fixture
    def frame(self, htp):
        with htp.alloc(8) as buffer:
            yield buffer

    @pytest.fixture
    def stack(self):
        with contextlib.ExitStack() as stack:
            yield stack

    @pytest.fixture
    def late_frame(self, request):
        with request.getfixturevalue("htp").alloc(8) as buffer:
            yield buffer

    def test_passed_a_fixture_asks_for_the_device_as_it_runs(self, late_frame):
        assert late_frame.size == 8

    def test_passed_a_finalizer_cleans_up(self, htp, request):
        request.addfinalizer(htp.alloc(8).close)

    def test_passed_an_unrelated_fixture_cleans_up(self, htp, stack):
        stack.enter_context(htp.alloc(8))

    def test_failed_leak(self, htp, tmp_path):
        htp.alloc(8)

    def test_passed_a_fixture_cleans_up(self, frame):
        assert frame.size == 8

    @pytest.mark.htp(profile="QCM6490", overrides={"max_sessions": 1})
    def test_passed_markers_add_up(self, htp):
        chip = htp.capabilities()
        assert (chip.profile, chip.max_sessions) == ("QCM6490", 1)

    def test_error_leak_beside_a_fixture(self, htp, frame):
        htp.alloc(8)


@pytest.mark.htp(fail_on=["leek"])
def test_error_misspelt_rule(htp):
    htp.alloc(8)


@pytest.mark.htp(profil="SM8550")
def test_error_misspelt_option(htp):
    htp.alloc(8)


def test_skipped_after_a_mistake(htp):
    with contextlib.suppress(htpsim.DeviceError):
        misuse(htp)
    pytest.skip()


def test_failed_nested_excuses_count_once(htp):
    buffer = htp.alloc(8)
    for outer, inner in [
        (htp.allow("out-of-bounds"), htp.expect("out-of-bounds")),
        (contextlib.nullcontext(), contextlib.suppress(htpsim.DeviceError)),
    ]:
        with outer, inner:
            buffer.read(9, 1)


def test_failed_fault_deleted_unfired(htp):
    with htp.process("camera") as camera:
        camera.inject("invoke")


def test_passed_expected_in_another_process(htp):
    camera = htp.process("camera")
    with camera.expect("use-after-free"):
        misuse(camera)


@pytest.mark.parametrize("chip", [pytest.param("SM8350", marks=pytest.mark.htp(profile="SM8350"))])
def test_passed_a_parameters_marker_wins(htp, chip):
    assert htp.capabilities().profile == chip
