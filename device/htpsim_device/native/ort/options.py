"""The options of a session and of its QNN provider that bear on placement or on memory."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import PureWindowsPath
from typing import Self

from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import MIB
from htpsim_device.core.settings import Settings
from htpsim_device.profiles.files import builtin_profiles
from htpsim_device.qnn.graphs.targets import Target

_MOST_DIGITS = 8


@dataclass(frozen=True)
class ProviderOptions:
    """What a program asked for. A number that it did not set is 0, as in the real provider."""

    backend: str
    soc_model: int
    arch: int
    vtcm_bytes: int
    reused_io_bytes: int
    rounds_to_fp16: bool
    offloads_io_quantization: bool
    cpu_fallback: bool
    compiles: bool
    states_spill_fill: bool
    shares_contexts: bool
    shares_resources: bool
    stops_sharing: bool

    @classmethod
    def parse(cls, given: Mapping[str, str]) -> Self:
        """Pick those options from a session's entries. Any other entry is accepted and ignored."""

        def is_on(*keys: str) -> bool:
            return any(given.get(key) == "1" for key in keys)

        cpu_fallback = not is_on("session.disable_cpu_ep_fallback")
        return cls(
            backend=_backend(given),
            soc_model=_soc_model(given),
            arch=_number(given, "htp_arch"),
            vtcm_bytes=_number(given, "vtcm_mb") * MIB,
            reused_io_bytes=_number(given, "htp_reused_io_limit_mb") * MIB,
            rounds_to_fp16=is_on("enable_htp_fp16_precision"),
            offloads_io_quantization=cpu_fallback
            and given.get("offload_graph_io_quantization") != "0",
            cpu_fallback=cpu_fallback,
            compiles=is_on("ep.context_enable"),
            states_spill_fill=is_on("enable_htp_spill_fill_buffer"),
            shares_contexts=is_on("ep.share_ep_contexts"),
            shares_resources=is_on(
                "htp_share_resource_optimization", "enable_vtcm_backup_buffer_sharing"
            ),
            stops_sharing=is_on("ep.stop_share_ep_contexts"),
        )

    def target(self, chip: Settings) -> Target:
        """Return what a graph is built for. Whatever the options leave open is as on `chip`."""
        vtcm_bytes = self.vtcm_bytes or chip.vtcm_bytes
        stated = Target.stated(self.soc_model, self.arch, vtcm_mib=0)
        if stated is None:
            return Target(None, chip.arch, vtcm_bytes)
        return Target(stated.model, stated.arch, vtcm_bytes)


def _backend(given: Mapping[str, str]) -> str:
    """Return "htp", or the name of another of QNN's backends, such as "gpu" for libQnnGpu.so."""
    library = PureWindowsPath(given.get("backend_path", "")).stem.lower()  # It knows both slashes.
    name = given.get("backend_type") or library.removeprefix("lib").removeprefix("qnn")
    return name.lower() or "htp"


def _soc_model(given: Mapping[str, str]) -> int:
    name = given.get("soc_model", "").upper()
    named = (each.settings.soc_model for each in builtin_profiles() if each.model == name)
    return _number(given, "soc_model") if name.isdecimal() or not name else next(named, 0)


def _number(given: Mapping[str, str], key: str) -> int:
    """Return an option's number. Like the real provider, this ignores a negative one."""
    text = given.get(key) or "0"
    digits = text.removeprefix("-")
    if not digits.isdecimal() or len(digits) > _MOST_DIGITS:
        raise Violation(
            catalogue.BAD_ARGUMENT,
            f"the provider's option {key} is {text!r:.40}, and must be a whole number of at most "
            f"{_MOST_DIGITS} digits.",
            hint="Correct the option, or leave it out.",
            option=key,
        )
    return max(0, int(text))
