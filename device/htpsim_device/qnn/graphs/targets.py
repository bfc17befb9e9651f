"""The chip that a graph was built for, and whether the present one can load it."""

import re
from dataclasses import asdict, dataclass

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.cases import Case
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, format_size, join_words
from htpsim_device.core.settings import ARCH_PATTERN, Settings
from htpsim_device.profiles.files import builtin_profiles, find_profile


@dataclass(frozen=True)
class Target:
    model: str | None
    arch: str
    vtcm_bytes: int

    @classmethod
    def named(cls, name: str | None, vtcm_bytes: int | None, chip: Settings) -> "Target":
        """`name` is a SoC or an architecture. A graph takes all of its SoC's VTCM by default."""
        if name is None or re.fullmatch(ARCH_PATTERN, name.lower()):
            return cls(None, (name or chip.arch).lower(), vtcm_bytes or chip.vtcm_bytes)
        try:
            profile = find_profile(name)
        except InvalidRequest as error:
            raise InvalidRequest(
                f"'target' is a SoC, or an architecture such as 'v73': {error}"
            ) from None
        return cls(profile.model, profile.settings.arch, vtcm_bytes or profile.settings.vtcm_bytes)

    def __str__(self) -> str:
        chip = f"{self.model}, {self.arch}" if self.model else self.arch
        return f"{chip}, {format_size(self.vtcm_bytes)} of VTCM"

    def _mismatch(self, chip: Settings) -> Case | None:
        if int(self.arch[1:]) > int(chip.arch[1:]):
            return "arch"
        return "vtcm" if self.vtcm_bytes > chip.vtcm_bytes else None

    def require_loadable_on(self, chip: Settings, graph: str) -> None:
        if (case := self._mismatch(chip)) is None:
            return
        if case == "arch":
            cause = f"a newer architecture, {self.arch}, than this chip's {chip.arch}"
            remedy = f"Build it with target={chip.arch!r}, which newer chips load too."
        else:
            cause = (
                f"{format_bytes(self.vtcm_bytes)} of VTCM, "
                f"and this chip has {format_bytes(chip.vtcm_bytes)}"
            )
            remedy = f"Build it with vtcm_bytes={chip.vtcm_bytes} or less."
        same_soc = (p.model for p in builtin_profiles() if p.settings.soc_model == chip.soc_model)
        running_on = Target(next(same_soc, None), chip.arch, chip.vtcm_bytes)
        fitting = [p.model for p in builtin_profiles() if not self._mismatch(p.settings)]
        raise Violation(
            catalogue.TARGET_MISMATCH,
            f"{graph} was built for {cause}."
            f"\n  built for:   {self}"
            f"\n  running on:  {running_on}"
            f"\n  loads on:    {join_words(fitting, most=len(fitting))}",
            hint=remedy,
            case=case,
            built_for=asdict(self),
            running_on=asdict(running_on),
            loads_on=fitting,
        )
