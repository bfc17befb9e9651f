"""The report of `htpsim check`, for people."""

from collections.abc import Iterable, Sequence

from rich.padding import Padding
from rich.table import Table

from htpsim.cli.terminal import out, show_finding, table
from htpsim_device.check.fit import ChipReport, ModelReport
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


def show_chip(chip: ChipReport) -> None:
    out.print(
        printable(f"{chip.profile}: Hexagon {chip.arch}, {format_size(chip.vtcm_bytes)} of VTCM"),
        style="bold",
    )
    for model in chip.models:
        _show_model(model, chip)
    out.print("\nAddress space", style="bold")
    rows = table("Model", "Weights>", "Spill-fill>", "In and out>", "Total>")
    for model in chip.models:
        sizes = model.plan.dsp_weights_bytes, model.plan.spill_fill_bytes, model.io_bytes
        rows.add_row(printable(model.name), *map(format_size, (*sizes, model.address_space_bytes)))
    _indented(rows)
    out.print(
        f"  {format_size(chip.needed_bytes)} in all, in {plural(chip.sessions, 'session')} "
        f"of {format_size(chip.address_space_bytes)}"
    )
    _show_accuracy([chip])
    for finding in chip.findings:
        out.print()
        show_finding(finding)
    out.print(f"\n{_verdict(chip)}", style="bold green" if chip.fits else "bold red")


def show_chips(chips: Sequence[ChipReport]) -> None:
    rows = table("Chip", "Arch", "VTCM>", "Fits", "Needs>", "On CPU>", "Time>", "Findings")
    for chip in chips:
        plans = [model.plan for model in chip.models]
        rows.add_row(
            chip.profile,
            chip.arch,
            format_size(chip.vtcm_bytes),
            "yes" if chip.fits else "no",
            format_size(chip.needed_bytes),
            str(sum(len(plan.cpu_nodes) for plan in plans)),
            _duration(sum(plan.time_us for plan in plans)),
            "\n".join(dict.fromkeys(finding.rule for finding in chip.findings)),
            style=None if chip.fits else "red",
        )
    out.print(rows)
    for model in chips[0].models:
        for note in model.notes:
            out.print(printable(f"{model.name}: {note}"), style="yellow")
    out.print("\nNeeds is address space, On CPU counts nodes, and Time is one run of each model.")
    out.print("For a chip's findings in full, give its name to --profile.")
    _show_accuracy(chips)


def _show_accuracy(chips: Sequence[ChipReport]) -> None:
    accuracy = measured_accuracy()
    text = (
        "\nMemory and time are htpsim's estimates. Against published latencies, time has a median "
        f"error of {accuracy.left_out.median:.0%} (at worst {accuracy.left_out.worst:.0%}) for an "
        "image classifier that is left out of the fit. Time on the CPU is only assumed."
    )
    if guessed := [chip.profile for chip in chips if not chip.rates_fitted]:
        text += f" So are the rates of {join_words(guessed, most=len(guessed))}."
    out.print(printable(text), style="dim")


def _show_model(model: ModelReport, chip: ChipReport) -> None:
    plan = model.plan
    out.print(printable(f"\n{model.path}"), style="bold", soft_wrap=True)
    facts = Table.grid(padding=(0, 2))
    facts.add_column(no_wrap=True)
    facts.add_column(overflow="fold")
    for label, fact in (
        ("Inputs", _ports(model.inputs)),
        ("Outputs", _ports(model.outputs)),
        ("Weights", _weights(plan)),
        (
            "VTCM",
            f"{format_size(plan.vtcm_peak_bytes)} at its peak, of {format_size(chip.vtcm_bytes)}",
        ),
        ("Spills", _spills(plan)),
        ("On the CPU", _fallback(plan)),
        ("Time", _time(plan)),
        *(("Note", note) for note in (*model.notes, *_unsized(plan))),
    ):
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
        out.print()
        _indented(rows)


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
    on_cpu = f", of which {format_size(plan.cpu_weights_bytes)} stay on the CPU"
    return format_size(plan.weights_bytes) + (on_cpu if plan.cpu_weights_bytes else "")


def _spills(plan: Plan) -> str:
    if not plan.spills:
        return "none"
    names = quoted(tensor.name for tensor in plan.spills[:2])
    return f"{format_size(plan.spill_fill_bytes)} of spill-fill, above all for {names}"


def _fallback(plan: Plan) -> str:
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
    if nodes := plan.unsized_nodes:
        yield (
            f"The figures leave out {plural(len(nodes), 'node')} whose results have no size "
            f"before a run, from {nodes[0]!r} on."
        )


def _duration(time_us: float) -> str:
    return f"{time_us:.0f} us" if time_us < 999.5 else f"{float(f'{time_us / 1000:.3g}'):g} ms"


def _verdict(chip: ChipReport) -> str:
    errors = sum(finding.severity == "error" for finding in chip.findings)
    counts = f"{plural(errors, 'error')}, {plural(len(chip.findings) - errors, 'warning')}"
    verdict = f"{'Fits' if chip.fits else 'Does not fit'} {chip.profile}"
    if chip.fits and (on_cpu := sum(len(model.plan.cpu_nodes) for model in chip.models)):
        verdict += f", with {plural(on_cpu, 'node')} on the CPU"
    return printable(f"{verdict}: {counts}.")
