"""Qualcomm AI Hub's published latencies, each with the work that htpsim sees in its network."""

import csv
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from htpsim_device.core.limits import Limits
from htpsim_device.profiles.files import find_profile
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.network import Network
from htpsim_device.qnn.compiler.planning.cost import Workload, timed
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.graphs.ports import Dimensions
from tools.cost_model.networks import NETWORKS
from tools.cost_model.sketch import Sketch

Rates = dict[str, float]  # By the name of their setting.

FITTED_TO = Path(__file__).with_name("latencies.csv")
OTHERS = Path(__file__).with_name("other_latencies.csv")
# The last three are matched to a profile by their names alone.
_PROFILES = {
    "Snapdragon 8 Gen 3": "SM8650",
    "Snapdragon 8 Elite for Galaxy": "SM8750",
    "Snapdragon 8 Elite Gen 5": "SM8850",
    "SA8295P": "SA8295",
    "QCS8550 (Proxy)": "SM8550",
    "QCS8450 (Proxy)": "SM8450",
    "QCS6490": "QCM6490",
}


@dataclass(frozen=True)
class Latency:
    """One published time of one network on one chip."""

    network: str
    precision: str
    profile: str
    proxy: bool  # Another device stood in for the named one.
    time_us: float
    workload: Workload

    def error(self, rates: Rates) -> float:
        """Return the estimate's relative error, with `rates` replacing the profile's."""
        chip = find_profile(self.profile).settings.model_copy(update=rates)
        return timed(self.workload, chip).total_us / self.time_us - 1


def read_latencies(path: Path) -> list[Latency]:
    with path.open(newline="", encoding="utf-8") as file:
        return [_latency(row) for row in csv.DictReader(file)]


def _latency(row: dict[str, str]) -> Latency:
    profile = find_profile(_PROFILES[row["soc"]])
    network = _network(row["model"], quantized=row["precision"] != "float")
    compiled = Compilation(network, profile.settings, Options(profile.settings.vtcm_bytes))
    assert not compiled.plan.cpu_nodes, "every published run was wholly on the NPU"
    return Latency(
        network=row["model"],
        precision=row["precision"],
        profile=profile.model,
        proxy="Proxy" in row["soc"],
        time_us=1000 * float(row["ms"]),
        workload=compiled.workload,
    )


@cache
def _network(name: str, *, quantized: bool) -> Network:
    model = OnnxModel.of(Sketch(quantized=quantized).classifier(NETWORKS[name]), Limits())
    return analysed(model, Dimensions({}, {}), Limits()).network
