"""Reads a skel: DSP code that `htpsim cc` has built into a program for this machine."""

import io
import json
import stat
from dataclasses import dataclass
from functools import cached_property, lru_cache
from pathlib import Path
from typing import Any

from pydantic import Field

from htpsim_device.core.api.base_models import Record
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.fields import Name
from htpsim_device.core.reporting.format import printable
from htpsim_device.core.settings import arch_number
from htpsim_device.kernels.idl.interface import EXTENDED_METHOD, SECTION, Interface
from htpsim_device.kernels.idl.scalars import WAYS, Way, buffer_names

_FORMAT_VERSION = 1
_PROTOCOL_VERSION = 1  # Of the messages between the device and a skel. `main.c` has the skel's.
_DESCRIPTION, _PROTOCOL = ".htpsim", ".htpsim.protocol"
_REBUILD = "Build its source with `htpsim cc -shared`"


class ForeignFile(InvalidRequest):
    """A file that `htpsim cc` did not build, such as a real Hexagon's skel, is given as a skel."""


class SkelFacts(Record):
    """What a skel says of itself. A journal keeps this, and none of the code."""

    file: str
    interface: Name
    handles: bool = Field(description="It has `open` and `close` methods.")
    architecture: int = Field(description="The Hexagon version that it was built for.")
    idl: dict[str, Any] | None = Field(None, description="Its methods, if `htpsim idl` gave them.")


@dataclass(frozen=True, eq=False)
class Skel:
    """A skel's file as it was when it was read, so that a later build cannot change it."""

    facts: SkelFacts
    program: bytes = b""  # Empty in a replay.

    @cached_property
    def interface(self) -> Interface | None:
        """Its methods and their parameters, which a skeleton from qaic does not describe."""
        return Interface.from_description(self.facts.idl) if self.facts.idl else None

    @cached_property
    def argument_names(self) -> dict[tuple[int, Way, int], str | None]:
        """The IDL's name for each buffer, by its method's number, its way and its index."""
        return {
            (method.number, way, index): name
            for method in (self.interface.methods if self.interface else ())
            if method.number < EXTENDED_METHOD
            for way in WAYS["inrout"]
            for index, name in enumerate(buffer_names(method, way))
        }

    @property
    def uri(self) -> str:
        """The URI that its generated stub would open it with, but for the domain."""
        usual = f"file:///{self.facts.file}?{self.facts.interface}_skel_handle_invoke&_modver=1.0"
        return self.interface.uri if self.interface else usual

    def require_runs_on(self, arch: str) -> None:
        """Refuse a chip whose architecture, such as `v73`, is older than the skel's."""
        if self.facts.architecture > arch_number(arch):
            raise InvalidRequest(
                f"{self.facts.file} was built for Hexagon v{self.facts.architecture}, and this "
                f"chip is {arch}. Build it with -m{arch}, or choose a newer profile"
            )


def read_skel(path: Path) -> Skel:
    """Read a skel, or raise `InvalidRequest` with the reason why it cannot run here."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise InvalidRequest(f"{path} is not a file, so no skel")
        return _read(path, (status.st_dev, status.st_ino, status.st_size, status.st_ctime_ns))
    except OSError as error:
        raise InvalidRequest(f"cannot read the skel {path}: {error.strerror}") from None


# Each test makes a new device, and should not have to read a skel's debug information again.
@lru_cache(maxsize=8)
def _read(path: Path, file_state: object) -> Skel:
    program = path.read_bytes()
    machine, sections = _machine_and_sections(path, program)
    if machine == "EM_QDSP6":
        raise ForeignFile(
            f"{path} was built for a real Hexagon, whose instructions htpsim does not run. "
            f"{_REBUILD}"
        )
    if _DESCRIPTION not in sections:
        raise ForeignFile(f"{path} is not a skel that htpsim can run. {_REBUILD}")
    try:
        description = json.loads(sections[_DESCRIPTION].rstrip(b"\0"))
        versions = description["version"], int.from_bytes(sections.get(_PROTOCOL, b""), "little")
        if versions == (_FORMAT_VERSION, _PROTOCOL_VERSION):
            idl = json.loads(sections.get(SECTION, b"null").rstrip(b"\0"))
            if idl is not None:
                Interface.from_description(idl)
            own = {"file": printable(path.name), "idl": idl}
            return Skel(SkelFacts.model_validate(description | own), program)
    except (ValueError, LookupError, TypeError):
        raise InvalidRequest(f"{path} is damaged. {_REBUILD} again") from None
    raise InvalidRequest(f"{path} was built by another version of htpsim. {_REBUILD} again")


def _machine_and_sections(path: Path, program: bytes) -> tuple[str, dict[str, bytes]]:
    """Return the processor that an ELF file is for, and the sections that htpsim's tools added."""
    # Imported here, because it is slow to import and most runs have no skel.
    from elftools.common.exceptions import ELFError
    from elftools.elf.elffile import ELFFile

    try:
        elf = ELFFile(io.BytesIO(program))
        ours = (each for each in elf.iter_sections() if each.name.startswith(_DESCRIPTION))
        return elf["e_machine"], {section.name: section.data() for section in ours}
    except ELFError:
        raise ForeignFile(f"{path} is not a whole ELF file, so no skel. {_REBUILD}") from None
