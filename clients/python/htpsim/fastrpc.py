"""Sessions and mappings."""

from typing import Any

from htpsim.handle import Handle
from htpsim.memory import Buffer
from htpsim_device.fastrpc import calls


class Mapping(Handle[calls.MappingInfo]):
    """A buffer that stays mapped in a session."""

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
        return self.info().address_space

    def map(
        self, buffer: Buffer, flag: str | int = "fd", *, offset: int = 0, name: str | None = None
    ) -> Mapping:
        """`fastrpc_mmap`."""
        fields: dict[str, Any] = {"flag": flag, "offset": offset, "name": name}
        made = self._link.call(calls.Map, session=self.id, buffer=buffer.id, **fields)
        return Mapping(self._link, made)
