"""Find the nodes that match a publicly reported fault of Qualcomm's compiler.

The faults are data, in `known_defects.toml`. A match is only a warning, and is given on every chip:
a report says where a fault was seen, and seldom where it is absent.
"""

import tomllib
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from pathlib import Path

from pydantic import Field

from htpsim_device.core.api.base_models import Request
from htpsim_device.core.reporting import catalogue
from htpsim_device.core.reporting.findings import Violation
from htpsim_device.core.reporting.format import format_bytes, join_words, plural, quoted
from htpsim_device.qnn.compiler.network import Operand, Operation, dtype_name

_MOST_NODES_IN_DATA = 1000


class KnownDefect(Request):
    """One reported fault: the nodes that have it, what goes wrong, and where it was seen."""

    id: str
    op: str
    dtypes: tuple[str, ...] = Field(description="The types of the input that sets it off.")
    input_repeated_by: str = Field(
        description="The operator that makes that input, by repeating the rows of one tensor."
    )
    limit_bytes: int = Field(description="The largest such input that is known to work.")
    effect: str = Field(description="Completes the sentence 'the compiled node ...'.")
    evidence: str = Field(description="The sizes that were tried, as a sentence.")
    chips: tuple[str, ...] = Field(min_length=1)
    sdk: str
    sources: tuple[str, ...] = Field(min_length=1)
    workaround: str

    def faulty_input(self, op: Operation, producers: Mapping[Operand, Operation]) -> Operand | None:
        """Return the input of `op` that triggers this fault, if it has one."""
        for operand in op.inputs:
            if (
                operand.size_bytes > self.limit_bytes
                and dtype_name(operand.element_type) in self.dtypes
                and (producer := producers.get(operand))
                and producer.type == self.input_repeated_by
                and _repeats_rows(producer)
            ):
                return operand
        return None


@cache
def known_defects() -> tuple[KnownDefect, ...]:
    document = tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))
    return tuple(map(KnownDefect.model_validate, document["defect"]))


def find_known_defects(graph: str, on_htp: Sequence[Operation]) -> Iterator[Violation]:
    """Yield one violation for each defect that any of these operations match.

    `graph` is what the message calls their graph.
    """
    producers = {out: op for op in on_htp for out in op.outputs}
    for defect in known_defects():
        candidates = (op for op in on_htp if op.type == defect.op)
        if matches := {op: x for op in candidates if (x := defect.faulty_input(op, producers))}:
            yield _violation(graph, defect, matches)


def _repeats_rows(op: Operation) -> bool:
    """Return whether `op` joins copies of one tensor along any axis but its last."""
    last_axis = len(op.outputs[0].shape or ()) - 1
    copies = len(op.inputs) > 1 and len(set(op.inputs)) == 1
    return copies and op.attribute("axis", 0) not in (-1, last_axis)


def _violation(graph: str, defect: KnownDefect, matches: Mapping[Operation, Operand]) -> Violation:
    (first, operand), *others = matches.items()
    also = quoted((op.name for op, _ in others), most=3)
    return Violation(
        catalogue.KNOWN_DEFECT,
        f"node {first.name!r} of {graph} matches a reported fault of Qualcomm's compiler. This "
        f"{defect.op} reads {operand.type}, {format_bytes(operand.size_bytes)}, which a "
        f"{defect.input_repeated_by} makes by repeating one tensor. Above "
        f"{format_bytes(defect.limit_bytes)}, the compiled node {defect.effect}."
        f"\n  seen on:     {join_words(defect.chips)}, with {defect.sdk}. {defect.evidence}"
        f"\n  reported in: {join_words(defect.sources)}"
        + (f"\n  also in:     {plural(len(others), 'more node')}: {also}" if others else ""),
        hint=defect.workaround,
        defect=defect.id,
        node=first.name,
        op=defect.op,
        size_bytes=operand.size_bytes,
        limit_bytes=defect.limit_bytes,
        node_count=len(matches),
        nodes=[op.name for op in matches][:_MOST_NODES_IN_DATA],
        chips=list(defect.chips),
        sdk=defect.sdk,
        sources=list(defect.sources),
    )
