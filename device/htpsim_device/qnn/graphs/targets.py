"""The chip that a graph was built for, and whether the present one can load it."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import Literal

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import MIB, format_bytes, format_size, join_words
from htpsim_device.core.reporting.rules import Severity
from htpsim_device.core.settings import ARCH_PATTERN, Settings
from htpsim_device.profiles.files import builtin_profiles, find_profile
from htpsim_device.profiles.profile import Profile

_FIRST_OF_NEW_GENERATION = 73


@dataclass(frozen=True)
class Target:
    """A chip, or just an architecture, together with the VTCM that a graph may use on it."""

    model: str | None
    arch: str
    vtcm_bytes: int  # 0 if a compiled file does not state it.

    @classmethod
    def named(cls, name: str | None, vtcm_bytes: int | None, chip: Settings) -> "Target":
        """Look up a SoC or an architecture. By default a graph takes all of its SoC's VTCM."""
        if name is None or re.fullmatch(ARCH_PATTERN, name.lower()):
            return cls(None, (name or chip.arch).lower(), vtcm_bytes or chip.vtcm_bytes)
        try:
            profile = find_profile(name)
        except InvalidRequest as error:
            raise InvalidRequest(
                f"'target' is a SoC, or an architecture such as 'v73': {error}"
            ) from None
        return cls(profile.model, profile.settings.arch, vtcm_bytes or profile.settings.vtcm_bytes)

    @classmethod
    def stated(cls, soc_model: int, arch: int, vtcm_mib: int) -> "Target | None":
        """Interpret a compiled file's numbers, of which 0 is unset. None if they name no chip."""
        profiles = _profiles_of(soc_model)
        if not (arch or profiles):
            return None
        name = f"v{arch}" if arch else profiles[0].settings.arch
        return cls(_names(profiles), name, vtcm_mib * MIB)

    def __str__(self) -> str:
        chip = f"{self.model}, {self.arch}" if self.model else self.arch
        vtcm = format_size(self.vtcm_bytes) if self.vtcm_bytes else "an unstated amount"
        return f"{chip}, {vtcm} of VTCM"

    def mismatch(self, chip: Settings) -> Literal["arch", "vtcm"] | None:
        """Return what keeps `chip` from loading a graph that was built for this target."""
        if _number(self.arch) > _number(chip.arch):
            return "arch"
        return "vtcm" if self.vtcm_bytes > chip.vtcm_bytes else None

    def is_older_generation(self, chip: Settings) -> bool:
        """Tell whether this is v68 or v69 and `chip` is v73 or later."""
        return _number(self.arch) < _FIRST_OF_NEW_GENERATION <= _number(chip.arch)

    def require_loadable_on(self, chip: Settings, graph: str) -> None:
        """Refuse a graph that `chip` cannot load. `graph` is what the message calls it."""
        if case := self.mismatch(chip):
            remedy = f"vtcm_bytes={chip.vtcm_bytes} or less"
            if case == "arch":
                remedy = f"target={chip.arch!r}"
            raise self._violation(chip, graph, case, f"Build it with {remedy}.")

    def _violation(
        self,
        chip: Settings,
        graph: str,
        case: Literal["arch", "vtcm", "generation"],
        hint: str,
        severity: Severity = "error",
    ) -> Violation:
        cause = {
            "arch": f"a newer architecture, {self.arch}, than this chip's {chip.arch}",
            "vtcm": f"{format_bytes(self.vtcm_bytes)} of VTCM, "
            f"and this chip has {format_bytes(chip.vtcm_bytes)}",
            "generation": f"{self.arch}, and ONNX Runtime's QNN provider takes such binaries to "
            f"be incompatible with v{_FIRST_OF_NEW_GENERATION} and later",
        }[case]
        running_on = Target(_names(_profiles_of(chip.soc_model)), chip.arch, chip.vtcm_bytes)
        fitting = [
            profile.model
            for profile in builtin_profiles()
            if not self.mismatch(profile.settings)
            and not (case == "generation" and self.is_older_generation(profile.settings))
        ]
        return Violation(
            catalogue.TARGET_MISMATCH,
            f"{graph} was built for {cause}."
            f"\n  built for:   {self}"
            f"\n  running on:  {running_on}"
            f"\n  loads on:    {join_words(fitting, most=len(fitting))}",
            hint=hint,
            case=None if case == "generation" else case,
            severity=severity,
            built_for=asdict(self),
            running_on=asdict(running_on),
            loads_on=fitting,
        )

    def violation_of_file(self, chip: Settings, graph: str) -> Violation | None:
        """Return what `chip` has against a compiled file that was built for this target."""
        hint = f"Compile it for {chip.arch}, with at most {format_size(chip.vtcm_bytes)} of VTCM."
        if case := self.mismatch(chip):
            return self._violation(chip, graph, case, hint)
        # The provider's qnn_cache_compatibility_manager.cc has this rule. No report shows a device
        # refusing such a binary, so it only warns.
        if self.is_older_generation(chip):
            return self._violation(chip, graph, "generation", hint, "warning")
        return None


def best_target(targets: Sequence[Target], chip: Settings) -> Target:
    """Choose among the targets of a file that was compiled for several: the newest that loads."""
    return max(targets, key=lambda each: (not each.mismatch(chip), _number(each.arch)))


def _number(arch: str) -> int:
    return int(arch.removeprefix("v"))


def _profiles_of(soc_model: int) -> list[Profile]:
    return [p for p in builtin_profiles() if soc_model and p.settings.soc_model == soc_model]


def _names(profiles: Sequence[Profile]) -> str | None:
    """Name a SoC model. Some chips are sold under several names, and share one number."""
    return " or ".join(profile.model for profile in profiles) or None
