"""FastRPC's sessions, and the buffers that are mapped into them."""

from typing import Any

from htpsim.handle import Handle
from htpsim.memory import Buffer
from htpsim_device.fastrpc import calls


class Mapping(Handle[calls.MappingInfo]):
    """A buffer's mapping into a session's address space. It lasts until it is closed."""

    _get, _delete = calls.GetMapping, calls.Unmap

    session: str
    buffer: str
    fd: int
    flag: calls.MapFlagName
    size: int
    address: int | None


class Session(Handle[calls.SessionInfo]):
    """A protection domain on the DSP, with a 32-bit address space of its own."""

    _get, _delete = calls.GetSession, calls.CloseSession

    default: bool

    @property
    def address_space(self) -> calls.AddressSpaceUse:
        """How much of the session's address space is in use now."""
        return self.info().address_space

    def map(
        self, buffer: Buffer, flag: str | int = "fd", *, offset: int = 0, name: str | None = None
    ) -> Mapping:
        """Map a buffer into the session, as `fastrpc_mmap` does. `flag` is a name or a number."""
        fields: dict[str, Any] = {"flag": flag, "offset": offset, "name": name}
        made = self._link.call(calls.Map, session=self.id, buffer=buffer.id, **fields)
        return Mapping(self._link, made)
