"""Give the same models to htpsim and to Qualcomm's compiler, and count how often they agree."""

import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from htpsim_device.check.qnn_compiler import CompilerCrashed, CompilerRefused
from htpsim_device.profiles.files import find_profile
from tests.device.qnn.placing import estimate


@dataclass
class Agreement:
    """A model is placed alike if both use HTP or neither does, and likewise for the CPU."""

    answered: int = 0
    unanswered: int = 0  # ONNX Runtime or the compiler failed on the whole model.
    same_counts: int = 0  # Of partitions, and of nodes on the CPU.
    unlike: list[str] = field(default_factory=list)

    @property
    def alike(self):
        return self.answered - len(self.unlike)

    def row(self):
        """Its cells in the table of docs/figures.md."""
        shares = (f"{n} ({n / self.answered:.1%})" for n in (self.alike, self.same_counts))
        return f"| {self.answered} | {' | '.join(shares)} | {self.unanswered} |"


def compiled(qnn, model, profile="SM8650"):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "model.onnx")
        path.write_bytes(model.SerializeToString())
        return qnn.compile(path, find_profile(profile).settings)


def compare(qnn, named_models):
    agreement = Agreement()
    for name, model in named_models:
        try:
            result = compiled(qnn, model)
        except (CompilerRefused, CompilerCrashed):
            agreement.unanswered += 1
            continue
        plan, _ = estimate(model)
        ours = plan.partitions, len(plan.cpu_nodes)
        theirs = result.partitions, len(result.cpu_nodes)
        agreement.answered += 1
        agreement.same_counts += ours == theirs
        if list(map(bool, ours)) != list(map(bool, theirs)):
            agreement.unlike.append(name)
    return agreement
