"""The ends of registered ranges, address spaces and session limits, map flags, and owners."""

import pytest

from tests.device.boundaries.sides import PAGE, both_sides, device, idle, refused_if
from tests.support import refused

EBADPARM, EFAILED = 0x0E, 0x01


@pytest.fixture
def dev():
    with device(kernels=[idle]) as dev:
        yield dev


@pytest.mark.parametrize(
    ("start", "end", "outcome"),
    [
        (100, 200, "shared"),
        (199, 200, "shared"),
        (100, 201, "refused"),
        (199, 201, "refused"),
        (200, 201, "copied"),
        (99, 100, "copied"),
        (99, 200, "copied"),
    ],
)
def test_an_arguments_first_byte_decides_and_its_last_must_fit(dev, start, end, outcome):
    buffer = dev.alloc(PAGE, "ion")
    buffer.register_fastrpc(offset=100, size=100)
    with refused_if(outcome == "refused", "out-of-bounds", EBADPARM):
        result = dev.kernel("idle").invoke([buffer.tensor("uint8", end - start, start)])
        assert result.arguments[0].zero_copy == (outcome == "shared")


def test_a_registration_is_not_another_processs(dev):
    mine = dev.alloc(PAGE)
    theirs, their_kernel = mine.share("other"), dev.process("other").kernel("idle")
    assert not their_kernel.invoke([theirs]).arguments[0].zero_copy
    theirs.register_fastrpc()
    assert their_kernel.invoke([theirs]).arguments[0].zero_copy
    theirs.deregister_fastrpc()
    assert dev.kernel("idle").invoke([mine]).arguments[0].zero_copy


@both_sides
@pytest.mark.parametrize("limit", ["max_mapping_bytes", "address_space_bytes"])
def test_a_mapping_may_be_exactly_as_large_as_the_limit(limit, excess):
    with device(**{limit: 8 * PAGE}) as dev, refused_if(excess, "address-space-exhausted", EFAILED):
        dev.session().map(dev.alloc(8 * PAGE + excess))


@both_sides
def test_a_mapping_takes_whole_pages_up_to_the_top_of_32_bits(excess):
    with device(address_space_bytes=4 * PAGE - 1) as dev:
        session = dev.session()
        session.map(dev.alloc(1))
        with refused_if(excess, "address-space-exhausted"):
            assert session.map(dev.alloc(2 * PAGE + excess)).address == 2**32 - 2 * PAGE


@both_sides
def test_the_packet_of_copied_arguments_may_fill_the_address_space(excess):
    metadata_bytes = 640  # 484, and 40 for the argument, rounded up to 128.
    with device(kernels=[idle], address_space_bytes=PAGE) as dev:
        argument = dev.alloc(PAGE - metadata_bytes + excess, "heap")
        with refused_if(excess, "address-space-exhausted", EBADPARM):
            assert dev.kernel("idle").invoke([argument]).packet_bytes == PAGE


@pytest.mark.parametrize(("second_start", "distance"), [(9, 9), (10, 128)])
def test_copied_arguments_are_staged_together_only_if_they_overlap(dev, second_start, distance):
    heap = dev.alloc(PAGE, "heap")
    tensors = [heap.tensor("uint8", 10, start) for start in (0, second_start)]
    first, second = dev.kernel("idle").invoke(tensors).arguments
    assert second.staging_offset - first.staging_offset == distance


@pytest.mark.parametrize(
    ("flag", "name", "at_once"),
    [(0, "static", True), (2, "fd", True), (3, "fd_delayed", False), (16, "fd_nomap", False)],
)
def test_each_legal_map_flag_is_taken_by_value(dev, flag, name, at_once):
    mapping = dev.session().map(dev.alloc(1), flag)
    assert (mapping.flag, mapping.address is not None) == (name, at_once)


@pytest.mark.parametrize(
    ("options", "code"),
    [
        ({"flag": 1}, EBADPARM),
        ({"flag": 4}, None),  # The library passes 4 to 15 on, and the DSP's answer is not known.
        ({"flag": 15}, None),
        ({"flag": 17}, EBADPARM),
        ({"offset": 1}, EBADPARM),
    ],
)
def test_the_values_next_to_those_are_refused(dev, options, code):
    with refused("bad-map-argument", code):
        dev.session().map(dev.alloc(PAGE), **options)


@pytest.mark.parametrize("sessions_come", ["before", "after"])
def test_try_map_static_maps_only_into_the_sessions_of_its_own_process(dev, sessions_come):
    def open_sessions():
        return dev.session(), dev.process("other").session()

    sessions = open_sessions() if sessions_come == "before" else None
    dev.alloc(PAGE, "ion").register_fastrpc("try_map_static")
    assert [each.address_space.used_bytes for each in sessions or open_sessions()] == [PAGE, 0]


@both_sides
def test_try_map_static_maps_a_buffer_that_just_fits(excess):
    with device(address_space_bytes=PAGE) as dev:
        dev.alloc(PAGE + excess, "ion").register_fastrpc("try_map_static")
        assert dev.session().address_space.used_bytes == (0 if excess else PAGE)


def test_one_fd_number_can_be_mapped_in_two_processes(dev):
    mappings = [each.session().map(each.alloc(1)) for each in (dev, dev.process("other"))]
    assert [mapping.fd for mapping in mappings] == [3, 3]


def test_a_buffer_is_mapped_and_passed_only_in_its_own_process(dev):
    other, buffer = dev.process("other"), dev.alloc(PAGE)
    session, kernel = other.session(), other.kernel("idle")
    for use in (session.map, lambda buffer: kernel.invoke([buffer])):
        with refused("wrong-process"):
            use(buffer)
        use(buffer.share("other"))


def test_each_process_has_a_default_session_of_its_own(dev):
    first, second, others = (each.kernel("idle") for each in (dev, dev, dev.process("other")))
    assert first.session == second.session != others.session


def test_sessions_count_against_their_own_process_and_against_the_chip():
    with device(max_sessions_per_process=2, max_sessions=4) as dev:
        other = dev.process("other")
        first, _, _ = dev.session(), dev.session(), other.session()
        with refused("sessions-exhausted") as caught:
            dev.session()
        assert (caught.value.data["scope"], caught.value.data["limit"]) == ("process", 2)
        other.session()
        with refused("sessions-exhausted") as caught:
            dev.process("third").session()
        assert (caught.value.data["scope"], caught.value.data["limit"]) == ("chip", 4)
        first.close()
        dev.process("third").session()
