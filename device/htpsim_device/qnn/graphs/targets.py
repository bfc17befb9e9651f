"""The chip that a graph was built for, and whether the present one can load it."""

import re
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Literal

from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import MIB, format_bytes, format_size, join_words
from htpsim_device.core.reporting.rules import ASSUMED
from htpsim_device.core.settings import ARCH_PATTERN, Settings, arch_number
from htpsim_device.profiles.files import builtin_profiles, find_profile
from htpsim_device.profiles.profile import Profile

_Mismatch = Literal["arch", "vtcm"]
_FIRST_OF_NEW_GENERATION = 73
_OR = " or "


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
        """Make a target of a compiled file's numbers, where 0 means unset.

        Returns None if the numbers name neither a known chip nor an architecture.
        """
        profiles = _profiles_of(soc_model)
        if not (arch or profiles):
            return None
        name = f"v{arch}" if arch else profiles[0].settings.arch
        return cls(_names(profiles), name, vtcm_mib * MIB)

    def __str__(self) -> str:
        chip = f"{self.model}, {self.arch}" if self.model else self.arch
        vtcm = format_size(self.vtcm_bytes) if self.vtcm_bytes else "an unstated amount"
        return f"{chip}, {vtcm} of VTCM"

    def mismatch(self, chip: Settings) -> _Mismatch | None:
        """Return what keeps `chip` from loading a graph that was built for this target."""
        if arch_number(self.arch) > arch_number(chip.arch):
            return "arch"
        return "vtcm" if self.vtcm_bytes > chip.vtcm_bytes else None

    def _is_older_generation(self, chip: Settings) -> bool:
        """Tell whether this is v68 or v69 and `chip` is v73 or later."""
        return arch_number(self.arch) < _FIRST_OF_NEW_GENERATION <= arch_number(chip.arch)

    def violation_of_build(self, chip: Settings, graph: str) -> Violation | None:
        """Return why `chip` cannot load a graph built for this target, or None.

        `graph` is what the message calls it.
        """
        remedy = f"vtcm_bytes={chip.vtcm_bytes} or less"
        if self.mismatch(chip) == "arch":
            remedy = f"target={chip.arch!r}"
        return self._mismatch_violation(chip, graph, f"Build it with {remedy}.")

    def violation_of_file(self, chip: Settings, graph: str) -> Violation | None:
        """Return why `chip` cannot or might not load a file compiled for this target, or None."""
        hint = f"Compile it for {chip.arch}, with at most {format_size(chip.vtcm_bytes)} of VTCM."
        if violation := self._mismatch_violation(chip, graph, hint):
            return violation
        # The provider's qnn_cache_compatibility_manager.cc has this rule. No report shows a device
        # refusing such a binary, so it only warns.
        if self._is_older_generation(chip):
            cause = (
                f"{self.arch}, and ONNX Runtime's QNN provider takes such binaries to be "
                f"incompatible with v{_FIRST_OF_NEW_GENERATION} and later"
            )
            return self._violation(chip, graph, cause, hint)
        if self.model and not self.vtcm_bytes:
            most_bytes = find_profile(self.model.split(_OR)[0]).settings.vtcm_bytes
            if most_bytes > chip.vtcm_bytes:
                cause = (
                    f"a chip with {format_size(most_bytes)} of VTCM, and does not say how much of "
                    f"that it uses; this chip has {format_size(chip.vtcm_bytes)}"
                )
                return replace(self, vtcm_bytes=most_bytes)._violation(chip, graph, cause, hint)
        return None

    def _mismatch_violation(self, chip: Settings, graph: str, hint: str) -> Violation | None:
        """Describe what `mismatch` finds. It is a warning if it rests on an assumed VTCM size."""
        case = self.mismatch(chip)
        if case == "arch":
            cause = f"a newer architecture, {self.arch}, than this chip's {chip.arch}"
            return self._violation(chip, graph, cause, hint, case)
        if case is None:
            return None
        needed, present = map(format_bytes, (self.vtcm_bytes, chip.vtcm_bytes))
        if _vtcm_is_assumed(chip):
            cause = f"{needed} of VTCM, and htpsim only assumes that this chip has {present}"
            return self._violation(chip, graph, cause, hint)
        cause = f"{needed} of VTCM, and this chip has {present}"
        return self._violation(chip, graph, cause, hint, case)

    def _violation(
        self, chip: Settings, graph: str, cause: str, hint: str, case: _Mismatch | None = None
    ) -> Violation:
        """Describe a mismatch. With no `case` it is not certain, and so is a warning."""
        running_on = Target(_names(_profiles_of(chip.soc_model)), chip.arch, chip.vtcm_bytes)
        fitting = [
            profile.model
            for profile in builtin_profiles()
            if not self.mismatch(profile.settings)
            and (case or not self._is_older_generation(profile.settings))
        ]
        return Violation(
            catalogue.TARGET_MISMATCH,
            f"{graph} was built for {cause}."
            f"\n  built for:   {self}"
            f"\n  running on:  {running_on}"
            f"\n  loads on:    {join_words(fitting, most=len(fitting))}",
            hint=hint,
            case=case,
            severity="error" if case else "warning",
            built_for=asdict(self),
            running_on=asdict(running_on),
            loads_on=fitting,
        )


def best_target(targets: Sequence[Target], chip: Settings) -> Target:
    """Choose among the targets of a file that was compiled for several: the newest that loads."""
    return max(targets, key=lambda each: (not each.mismatch(chip), arch_number(each.arch)))


def _vtcm_is_assumed(chip: Settings) -> bool:
    """Tell whether the chip's VTCM size is a built-in profile's guess, and not a known figure."""
    alike = [p for p in _profiles_of(chip.soc_model) if p.settings.vtcm_bytes == chip.vtcm_bytes]
    return bool(alike) and all(p.sources["vtcm_bytes"].startswith(ASSUMED) for p in alike)


def _profiles_of(soc_model: int) -> list[Profile]:
    """Return the built-in profiles that have QNN's number `soc_model`. 0 matches none."""
    return [p for p in builtin_profiles() if soc_model and p.settings.soc_model == soc_model]


def _names(profiles: Sequence[Profile]) -> str | None:
    """Join the profiles' names with "or", since one chip may be sold under several names."""
    return _OR.join(profile.model for profile in profiles) or None
