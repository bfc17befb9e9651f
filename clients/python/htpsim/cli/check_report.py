"""Print the report of `htpsim check` for people to read."""

from collections.abc import Iterable, Iterator, Sequence

from rich.padding import Padding
from rich.table import Table

from htpsim.cli.terminal import out, show_finding, table
from htpsim_device.check.report import ChipReport, ModelReport
from htpsim_device.core.reporting.format import (
    format_size,
    join_words,
    plural,
    printable,
    quoted,
    tensor_type,
)
from htpsim_device.profiles.accuracy import measured_accuracy
from htpsim_device.qnn.graphs.calls import PortInfo
from htpsim_device.qnn.graphs.plan import Plan

_MOST_ROWS = 5
_UNKNOWN = "unknown"
_SOURCES = {
    "estimate": "htpsim's estimate",
    "compiler": "Qualcomm's compiler; the VTCM peak, the CPU's copies and the time are estimates",
    "file": "the compiled file",
}
# The unknowns that the report explains, with their labels.
_LEARNABLE = {
    "weights_bytes": "compiled size",
    "io_bytes": "inputs and outputs",
    "spill_fill_bytes": "spill-fill",
    "target": "target",
    "vtcm_bytes": "VTCM needed",
}


def show_chip(chip: ChipReport) -> None:
    """Print the full report for one chip."""
    out.print(
        printable(f"{chip.profile}: Hexagon {chip.arch}, {format_size(chip.vtcm_bytes)} of VTCM"),
        style="bold",
    )
    for model in chip.models:
        _show_model(model, chip)
    _show_address_space(chip)
    _show_accuracy([chip])
    for finding in chip.findings:
        out.print()
        show_finding(finding)
    _show_basis([chip])
    colour = {"yes": "green", "no": "red"}.get(_fits(chip), "yellow")
    out.print(f"\n{_verdict(chip)}", style=f"bold {colour}", soft_wrap=True)


def show_chips(chips: Sequence[ChipReport]) -> None:
    """Print one row for each chip."""
    rows = table("Chip", "Arch", "VTCM>", "Fits", "Needs>", "On HTP>", "Time>", "Findings")
    for column in rows.columns[:-1]:
        column.no_wrap = True
    for chip in chips:
        plans = [model.plan for model in chip.models]
        timed = not any("time_us" in plan.unknown for plan in plans)
        rows.add_row(
            chip.profile,
            chip.arch,
            format_size(chip.vtcm_bytes),
            _fits(chip),
            format_size(chip.needed_bytes),
            _share(chip.htp_share),
            _duration(sum(plan.time_us for plan in plans)) if timed else _UNKNOWN,
            "\n".join(dict.fromkeys(finding.rule for finding in chip.findings)),
            style={"yes": None, "no": "red"}.get(_fits(chip), "yellow"),
        )
    out.print(rows)
    notes = [f"{model.name}: {note}" for model in chips[0].models for note in model.notes]
    notes += [f"{chip.profile}: {chip.no_verdict}" for chip in chips if chip.no_verdict]
    for note in notes:
        out.print(printable(note), style="yellow")
    out.print(
        "\nNeeds is address space, On HTP is the share of nodes, and Time is one run of each model."
        "\nUnder Fits, `CPU` means that HTP runs none of a model, and `maybe` that a figure is "
        "unknown."
        "\nFor a chip's findings in full, give its name to --profile."
    )
    _show_accuracy(chips)
    _show_basis(chips)


def _fits(chip: ChipReport) -> str:
    """Return the verdict in one word."""
    if chip.no_verdict:
        return _UNKNOWN
    if not chip.fits:
        return "no"
    if any(model.runs_on_cpu_alone for model in chip.models):
        return "CPU"
    return "yes" if chip.complete else "maybe"


def _share(share: float | None) -> str:
    """Format a share as a percentage, or as the word "part" if it is None.

    It shows 0% or 100% only if it is exactly that, since these read as "none" and "all".
    """
    if share is None:
        return "part"
    return f"{share if share in (0, 1) else min(max(share, 0.01), 0.99):.0%}"


def _show_address_space(chip: ChipReport) -> None:
    out.print("\nAddress space", style="bold")
    any_shared = any(model.shared_bytes for model in chip.models)
    shared_column = ["Shared>"] * any_shared
    rows = table("Model", "Weights>", "Spill-fill>", "In and out>", *shared_column, "Total>")
    for model in chip.models:
        plan = model.plan
        rows.add_row(
            printable(model.name),
            format_size(plan.dsp_weights_bytes),
            _size_if_known(plan, "spill_fill_bytes", plan.spill_fill_bytes),
            _size_if_known(plan, "io_bytes", model.io_bytes),
            *[format_size(model.shared_bytes)] * any_shared,
            format_size(model.address_space_bytes),
        )
    _indented(rows)
    partial = any({"spill_fill_bytes", "io_bytes"} & set(m.plan.unknown) for m in chip.models)
    out.print(
        f"  {'At least ' * partial}{format_size(chip.needed_bytes)} in all, in "
        f"{plural(chip.sessions, 'session')} of {format_size(chip.address_space_bytes)}"
    )


def _size_if_known(plan: Plan, figure: str, size_bytes: int) -> str:
    return _UNKNOWN if figure in plan.unknown and not size_bytes else format_size(size_bytes)


def _show_basis(chips: Sequence[ChipReport]) -> None:
    """Print how to learn what is unknown, and what the verdict rests on."""
    advice = dict.fromkeys(
        model.plan.unknown[figure]
        for figure in _LEARNABLE
        for model in chips[0].models
        if figure in model.plan.unknown
    )
    if advice:
        out.print("\nTo learn what is unknown", style="bold")
        out.print(printable("\n".join(f"  {each}" for each in advice)), soft_wrap=True)
    out.print("\nThe verdict rests on this", style="bold")
    for sentence in dict.fromkeys(sentence for chip in chips for sentence in chip.rests_on):
        out.print(printable(f"  {sentence}"), soft_wrap=True)


def _show_accuracy(chips: Sequence[ChipReport]) -> None:
    if all("time_us" in model.plan.unknown for model in chips[0].models):
        return
    accuracy = measured_accuracy()
    text = (
        "\nTime is htpsim's estimate. Against published latencies, it has a median "
        f"error of {accuracy.left_out.median:.0%} (at worst {accuracy.left_out.worst:.0%}) for an "
        "image classifier that is left out of the fit. Time on the CPU is only assumed."
    )
    if guessed := [chip.profile for chip in chips if not chip.rates_fitted]:
        text += f" The rates of {join_words(guessed, most=len(guessed))} are assumed too."
    out.print(printable(text), style="dim")


def _show_model(model: ModelReport, chip: ChipReport) -> None:
    plan = model.plan
    is_method = not model.path.endswith(model.name) and ":" in model.name
    title = f"{model.path}, method {model.name.rpartition(':')[2]}" if is_method else model.path
    out.print(printable(f"\n{title}"), style="bold", soft_wrap=True)
    facts = Table.grid(padding=(0, 2))
    facts.add_column(no_wrap=True)
    facts.add_column(overflow="fold")
    for label, fact in _facts(model, chip):
        facts.add_row(label, printable(fact))
    _indented(facts)
    tensors = table("Largest tensors", "Type", "On HTP>")
    for tensor in plan.largest_tensors[:_MOST_ROWS]:
        tensors.add_row(printable(tensor.name), tensor.type, format_size(tensor.size_bytes))
    nodes = table("Costliest nodes", "Operator", "Time>", "Bound by")
    for node in plan.costliest_nodes[:_MOST_ROWS]:
        cells = node.name, node.op, _duration(node.time_us), node.bound_by.upper()
        nodes.add_row(*map(printable, cells))
    for rows in (tensors, nodes):
        if rows.row_count:
            out.print()
            _indented(rows)


def _facts(model: ModelReport, chip: ChipReport) -> Iterator[tuple[str, str]]:
    """Yield the labels and texts that describe one model."""
    plan = model.plan
    yield "Source", _SOURCES[plan.source]
    if "io_bytes" not in plan.unknown:
        yield "Inputs", _ports(model.inputs)
        yield "Outputs", _ports(model.outputs)
    if model.built_for:
        yield "Built for", "; ".join(model.built_for)
    yield "Weights", _weights(plan)
    if "vtcm_peak_bytes" not in plan.unknown:
        peak, capacity = format_size(plan.vtcm_peak_bytes), format_size(chip.vtcm_bytes)
        yield "VTCM", f"{peak} at its peak, of {capacity}"
    yield "Spills", _spills(plan)
    yield "On the CPU", _fallback(plan)
    yield "Time", _UNKNOWN if "time_us" in plan.unknown else _time(plan)
    if labels := [label for figure, label in _LEARNABLE.items() if figure in plan.unknown]:
        yield "Unknown", ", ".join(labels)
    for note in (*model.notes, *_unsized(plan)):
        yield "Note", note


def _indented(rows: Table) -> None:
    out.print(Padding(rows, (0, 0, 0, 2), expand=False))


def _ports(ports: Iterable[PortInfo]) -> str:
    def described(port: PortInfo) -> str:
        text = f"{port.name} {tensor_type(port.dtype, port.shape)}"
        if port.max_shape not in (None, port.shape):
            text += f" up to {list(port.max_shape or ())}"
        if encoding := port.quantization:
            text += f" (scale {encoding.scale:g}, offset {encoding.offset})"
        return text

    return join_words(map(described, ports), most=_MOST_ROWS)


def _weights(plan: Plan) -> str:
    text = format_size(plan.weights_bytes)
    if plan.cpu_weights_bytes:
        text += f", of which {format_size(plan.cpu_weights_bytes)} stay on the CPU"
    if plan.binaries:
        places = [binary.file for binary in plan.binaries if binary.file]
        if embedded := len(plan.binaries) - len(places):
            places.append(plural(embedded, "embedded context"))
        text += f"; HTP's are in {join_words(places, most=3)}"
    return text


def _spills(plan: Plan) -> str:
    if not plan.spill_fill_bytes:
        return _UNKNOWN if "spill_fill_bytes" in plan.unknown else "none"
    names = quoted(tensor.name for tensor in plan.spills[:2])
    largest = f", the largest tensors being {names}" if plan.spills else ""
    return f"{format_size(plan.spill_fill_bytes)} of spill-fill{largest}"


def _fallback(plan: Plan) -> str:
    """Describe the nodes on the CPU, and the partitions and copying that they cause."""
    if not plan.cpu_nodes:
        return "nothing"
    return (
        f"{plural(len(plan.cpu_nodes), 'node')}, leaving HTP "
        f"{plural(plan.partitions, 'partition')}; {format_size(plan.fallback_bytes)} cross"
    )


def _time(plan: Plan) -> str:
    shares = [
        f"{part.removesuffix('_us').upper().replace('CALL', 'calls')} {time_us / plan.time_us:.0%}"
        for part, time_us in plan.time
        if time_us
    ]
    return f"about {_duration(plan.time_us)}: {join_words(shares)}"


def _unsized(plan: Plan) -> Iterable[str]:
    """Yield a note on the nodes that the figures leave out, if there are any."""
    if nodes := plan.unsized_nodes:
        yield (
            f"The figures leave out {plural(len(nodes), 'node')} whose results have no size "
            f"before a run, from {nodes[0]!r} on."
        )


def _duration(time_us: float) -> str:
    return f"{time_us:.0f} us" if time_us < 999.5 else f"{float(f'{time_us / 1000:.3g}'):g} ms"


def _verdict(chip: ChipReport) -> str:
    """Return the report's last line."""
    errors = sum(finding.severity == "error" for finding in chip.findings)
    counts = f"{plural(errors, 'error')}, {plural(len(chip.findings) - errors, 'warning')}"
    verdict = f"{'Fits' if chip.fits else 'Does not fit'} {chip.profile}"
    on_cpu = sum(len(model.plan.cpu_nodes) for model in chip.models)
    if _fits(chip) == "CPU":
        names = quoted((model.name for model in chip.models if model.runs_on_cpu_alone), most=3)
        verdict = f"HTP on {chip.profile} runs none of {names}, which is left to the CPU"
    elif chip.fits:
        verdict += " only as far as is known" * (not chip.complete)
        verdict += f", with {plural(on_cpu, 'node')} on the CPU" * bool(on_cpu)
    return printable(f"{verdict}: {counts}.")
