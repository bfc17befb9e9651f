"""The calls on sessions, mappings and FastRPC's own list of buffers."""

from typing import Annotated, Literal

from pydantic import BeforeValidator, Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.calls import Call, Create, Delete, Get, Info, ListAll, Reply
from htpsim_device.core.api.fields import Id, Natural, Positive, QueryNatural
from htpsim_device.core.api.kinds import Kind


def _short_name(value: object) -> object:
    """Accept C's name for a flag: `FASTRPC_MAP_FD_DELAYED` becomes `fd_delayed`."""
    if not isinstance(value, str):
        return value
    name = value.lower().replace("-", "_")
    return name.removeprefix("fastrpc_map_").removeprefix("fastrpc_attr_")


MapFlagName = Literal[
    "static", "reserved", "fd", "fd_delayed", "fd_nomap", "fd_extended", "fd_delayed_extended"
]
MapFlag = Annotated[MapFlagName | Natural, BeforeValidator(_short_name)]
AttributeName = Literal[
    "non_coherent",
    "coherent",
    "keep_map",
    "nomap",
    "force_noflush",
    "force_noinvalidate",
    "try_map_static",
]
Attribute = Annotated[AttributeName, BeforeValidator(_short_name)]


class AddressSpaceUse(Record):
    capacity_bytes: int
    used_bytes: int
    free_bytes: int
    largest_gap_bytes: int
    peak_bytes: int


class SessionInfo(Info):
    default: bool = Field(description="The device opened it on demand, and ends it once empty.")
    address_space: AddressSpaceUse


class OpenSession(Create[SessionInfo]):
    """Open a protection domain on the DSP, with a 32-bit address space of its own."""

    call_name = "open_session"


class GetSession(Get[SessionInfo]):
    call_name, of = "get_session", Kind.SESSION


class ListSessions(ListAll[SessionInfo]):
    call_name, of = "list_sessions", Kind.SESSION


class CloseSession(Delete):
    """Close a session, with its mappings, kernel handles, reservations and contexts."""

    call_name, of = "close_session", Kind.SESSION


class RingUse(Record):
    """How full one direction of a queue is."""

    size_bytes: int
    used_bytes: int
    packets: int = Field(description="How many are waiting to be read.")
    written: int = Field(description="How many it has ever taken.")


class QueueInfo(Info):
    """A native program's dspqueue."""

    session: str
    imported: bool = Field(description="The DSP has its end open.")
    requests: RingUse
    responses: RingUse


class MappingInfo(Info):
    session: str
    buffer: str
    fd: int
    flag: MapFlagName
    size: int
    address: int | None = Field(description="On the DSP. A delayed mapping has none.")


class Map(Create[MappingInfo]):
    """`fastrpc_mmap`: map a buffer into a session until it is unmapped."""

    call_name = "map"

    session: Id | None = None
    buffer: Id
    flag: MapFlag = Field("fd", description="A `FASTRPC_MAP_` flag, by name or by value.")
    offset: Natural = Field(0, description="FastRPC accepts only 0.")


class GetMapping(Get[MappingInfo]):
    call_name, of = "get_mapping", Kind.MAPPING


class ListMappings(ListAll[MappingInfo]):
    call_name, of = "list_mappings", Kind.MAPPING


class Unmap(Delete):
    """`fastrpc_munmap`: unmap a buffer from its session."""

    call_name, of = "unmap", Kind.MAPPING


class KnownRange(Reply):
    """An entry in FastRPC's list of the ranges that it can pass with no copy."""

    offset: int
    size: int
    count: int = Field(description="How many deregistrations it takes to remove it.")
    attributes: list[AttributeName]


class RegisterFastrpc(Call[KnownRange]):
    """`remote_register_buf`: make a range known to FastRPC, so that calls do not copy it."""

    call_name = "register_fastrpc"

    id: Id
    attributes: tuple[Attribute, ...] = ()
    offset: Natural = 0
    size: Positive | None = Field(None, description="By default, to the buffer's end.")


class DeregisterFastrpc(Call[Reply]):
    """`remote_register_buf` with fd -1: undo one registration."""

    call_name = "deregister_fastrpc"

    id: Id
    offset: QueryNatural = 0
    size: QueryNatural | None = None


class ArgumentInfo(Record):
    """How one argument of a call reached the DSP."""

    zero_copy: bool
    copied_bytes: int
    reason: str
    staging_offset: int | None = Field(description="Where a copied one lies in the call's packet.")
