"""Run a whole check: read the files, plan each for each chip, and say what the verdict rests on."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, nullcontext
from pathlib import Path

from htpsim_device.check import binary_probe
from htpsim_device.check.fit import GraphToLoad, fit
from htpsim_device.check.models import BinaryOnDisk, ModelToCheck, Planned, read_models
from htpsim_device.check.qnn_compiler import CompilerRefused, QnnCompiler
from htpsim_device.check.report import ChipReport, ModelReport, Report
from htpsim_device.check.request import CheckRequest, NamedDimensions, dimensions_of_each
from htpsim_device.core.api.errors import DeviceError, InvalidRequest
from htpsim_device.core.api.fields import MAX_NAME_CHARACTERS
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.format import MIB, format_bytes, quoted
from htpsim_device.profiles.accuracy import FITTED
from htpsim_device.profiles.profile import Profile

# Qualcomm's library reads a whole binary into memory. So without `--compiler qnn`, binaries are
# verified only if they total no more than this.
_MOST_PROBED_BYTES = 64 * MIB
# For each of a plan's unknowns that bears on the verdict, what the verdict then assumes.
_ASSUMPTIONS = {
    "weights_bytes": "The compiled size is unknown for {}, and the uncompiled size counts instead.",
    "spill_fill_bytes": "Spill-fill is unknown for {}, and is left out.",
    "io_bytes": "Inputs and outputs are unknown for {}, and are left out.",
    "target": "The target is unknown for {}, and is assumed to suit this chip.",
    "vtcm_bytes": "The VTCM needed is unknown for {}, and is assumed to be within the chip's.",
}


def check_models(request: CheckRequest, on_step: Callable[[str], None] = lambda _: None) -> Report:
    """Check the models on each profile. `on_step` is told of each step as it starts."""
    with QnnCompiler(request.compiler_timeout_s) if request.use_compiler else nullcontext() as qnn:
        return _Check(request, qnn, on_step).run()


class _Check:
    """The state of one check, as it reads, analyses and plans its models."""

    def __init__(
        self, request: CheckRequest, compiler: QnnCompiler | None, on_step: Callable[[str], None]
    ) -> None:
        self._request = request
        self._compiler = compiler
        self._on_step = on_step
        self._models: list[ModelToCheck] = []
        self._unverified: list[str] = []  # The models with a binary that may be cut off.

    def run(self) -> Report:
        request, named = self._request, []
        for position, path in enumerate(request.paths, 1):
            with self._step("reading", path):
                models = read_models(path, share_weights=request.share_weights)
            self._models += models
            named += [
                NamedDimensions(path, position, each.dimension_names, each.dimensions_needing_size)
                for each in models
            ]
        _tell_namesakes_apart(self._models)
        for model, dimensions in zip(self._models, dimensions_of_each(request, named), strict=True):
            with self._step("analysing", model.path):
                model.analyse(dimensions)
        self._verify_binaries()
        chips = list(map(self._on_chip, request.profiles))
        return Report(fits=all(chip.fits for chip in chips), chips=chips)

    @contextmanager
    def _step(self, verb: str, path: Path) -> Iterator[None]:
        """Announce a step on one file, and name that file in any error from the step."""
        self._on_step(f"{verb} {path}")
        with _naming(path):
            yield

    def _verify_binaries(self) -> None:
        """Refuse a binary that Qualcomm's library cannot read, where it can be asked."""
        binaries = [binary for model in self._models for binary in model.binaries_on_disk]
        files = list(dict.fromkeys(binary.file for binary in binaries))
        if not self._request.use_compiler:
            # A failure proves nothing about a binary whose model does not record its version.
            files = list({each.file: None for each in binaries if each.qnn_version or each.bare})
            if sum(file.stat().st_size for file in files) > _MOST_PROBED_BYTES:
                files = []
        if files:
            self._on_step("verifying the context binaries")
        probe = binary_probe.probe(files, self._request.compiler_timeout_s)
        for model in self._models:
            with _naming(model.path):
                verified = [_is_verified(each, probe) for each in model.binaries_on_disk]
                if not all(verified):
                    self._unverified.append(model.name)

    def _on_chip(self, profile: Profile) -> ChipReport:
        """Plan every model for one chip, and report whether they fit it together."""
        self._on_step(f"planning for {profile.model}")
        chip, request, no_verdict = profile.settings, self._request, None
        plans = []
        for model in self._models:
            with _naming(model.path):
                try:
                    plans.append(model.plan(chip, request, self._compiler))
                except CompilerRefused as refusal:
                    if len(request.profiles) == 1:
                        raise
                    no_verdict = f"{model.name}: {refusal}"  # The other chips are still checked.
                    plans.append(model.plan(chip, request, None))
        graphs = [
            GraphToLoad(model.name, _as_text(model.path), planned.graph)
            for model, planned in zip(self._models, plans, strict=True)
        ]
        outcome = fit(graphs, profile, auto_sessions=request.auto_sessions)
        reports = list(map(_model_report, self._models, plans, outcome.shared_bytes))
        assumptions = [
            *_assumptions(reports),
            *_about_doubtful_targets(graphs),
            *self._about_unverified(),
        ]
        return ChipReport(
            profile=profile.model,
            arch=chip.arch,
            vtcm_bytes=chip.vtcm_bytes,
            address_space_bytes=chip.address_space_bytes,
            needed_bytes=sum(report.address_space_bytes for report in reports),
            sessions=outcome.sessions,
            rates_fitted=FITTED in profile.sources.values(),
            models=reports,
            findings=outcome.findings,
            fits=not no_verdict and all(each.severity != "error" for each in outcome.findings),
            htp_share=_htp_share(reports),
            rests_on=[*_sources(reports, plans), *assumptions],
            complete=not assumptions,
            no_verdict=no_verdict,
            fullest_session=outcome.fullest_session if outcome.sessions > 1 else None,
        )

    def _about_unverified(self) -> Iterator[str]:
        """Yield a note on the context binaries that nothing has shown to be whole, if any."""
        if self._unverified:
            yield (
                f"The context binaries of {quoted(self._unverified, most=3)} are assumed to be "
                "whole. With --compiler qnn, Qualcomm's library reads them, if it is new enough."
            )


@contextmanager
def _naming(path: Path) -> Iterator[None]:
    """Put the file's name before any error that does not have it."""
    try:
        yield
    except DeviceError as error:
        raise InvalidRequest(f"{path}: {error}") from None


def _as_text(path: Path) -> str:
    """Return a path as text that JSON can hold, even if the name is not UTF-8."""
    return str(path).encode(errors="replace").decode()


def _tell_namesakes_apart(models: Sequence[ModelToCheck]) -> None:
    """Name models by their paths where different files have one name, such as model.onnx."""
    paths: dict[str, set[Path]] = defaultdict(set)
    for model in models:
        paths[model.name].add(model.path)
    for model in models:
        if len(paths[model.name]) > 1:
            model.name = _as_text(model.path.parent / model.name)[-MAX_NAME_CHARACTERS:]


def _is_verified(binary: BinaryOnDisk, probe: binary_probe.ProbeResult | None) -> bool:
    """Tell whether Qualcomm's library read the binary.

    Raises `InvalidRequest` if the library failed on a binary that it should be able to read.
    """
    if probe is None or binary.file not in probe.readable:
        return False
    if probe.readable[binary.file]:
        return True
    if not binary.bare and binary.qnn_version != probe.qnn_version:
        return False
    other_causes = ", no context binary, or from a version that it does not read" * binary.bare
    raise InvalidRequest(
        f"QNN {probe.qnn_version} cannot read the context binary {str(binary.file)!r}, of "
        f"{format_bytes(binary.file.stat().st_size)}: it is cut off or corrupt{other_causes}"
    )


def _model_report(model: ModelToCheck, planned: Planned, shared_bytes: int) -> ModelReport:
    graph = planned.graph
    return ModelReport(
        path=_as_text(model.path),
        name=model.name,
        inputs=[port.info() for port in graph.inputs],
        outputs=[port.info() for port in graph.outputs],
        io_bytes=graph.io_bytes,
        plan=graph.plan,
        notes=model.notes,
        built_for=model.built_for,
        stated_vtcm_bytes=graph.vtcm_bytes,
        htp_nodes=planned.htp_nodes,
        shared_bytes=shared_bytes,
    )


def _htp_share(models: Sequence[ModelReport]) -> float | None:
    """Return the share of all nodes that run on HTP, which is 1 if none falls back.

    It is None if some fall back and a context binary hides how many do not.
    """
    on_cpu = sum(len(model.plan.cpu_nodes) for model in models)
    if not on_cpu:
        return 1
    if any(model.htp_nodes is None for model in models):
        return None
    on_htp = sum(model.htp_nodes or 0 for model in models)
    return on_htp / (on_htp + on_cpu)


def _sources(models: Sequence[ModelReport], plans: Sequence[Planned]) -> Iterator[str]:
    """Say where the figures come from."""

    def names(source: str) -> str | None:
        found = [model.name for model in models if model.plan.source == source]
        return quoted(found, most=3) if found else None

    if found := names("estimate"):
        yield (
            f"Placement and memory are htpsim's estimate for {found}. "
            "With --compiler qnn, Qualcomm's compiler gives them."
        )
    if found := names("compiler"):
        version = next(filter(None, (each.compiler_version for each in plans)))
        yield f"Placement, size and spill-fill come from {version}, for {found}."
    if found := names("file"):
        yield f"Sizes are those of the compiled files, for {found}."
    if sharing := [model.name for model in models if model.shared_bytes]:
        yield (
            f"Weights are shared with an earlier model by {quoted(sharing, most=3)}. That needs "
            "one QNN context for both, as ONNX Runtime's ep.share_ep_contexts gives."
        )


def _assumptions(models: Sequence[ModelReport]) -> Iterator[str]:
    """Yield a sentence for each unknown figure that the verdict leaves out or assumes."""
    for figure, assumption in _ASSUMPTIONS.items():
        if names := [model.name for model in models if figure in model.plan.unknown]:
            yield assumption.format(quoted(names, most=3))
    estimated = (model for model in models if model.plan.source == "estimate")
    if names := [model.name for model in estimated if model.plan.unsized_nodes]:
        yield f"Tensors that have no size before a run are left out, for {quoted(names, most=3)}."


def _about_doubtful_targets(graphs: Sequence[GraphToLoad]) -> Iterator[str]:
    """Yield a note on the files whose `target-mismatch` is only a warning, if there are any."""
    doubtful = [
        each.name
        for each in graphs
        for found in each.graph.violations
        if found.rule is catalogue.TARGET_MISMATCH and found.severity == "warning"
    ]
    if doubtful:
        yield (
            f"A chip with a target-mismatch warning is assumed to load {quoted(doubtful, most=3)}."
        )
