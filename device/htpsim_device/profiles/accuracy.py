"""The cost model's error against published latencies, as `tools.cost_model` measured it."""

from pathlib import Path

from pydantic import Field

from htpsim_device.core.api.base_models import Record

FILE = Path(__file__).with_name("accuracy.json")
FITTED = "fitted to Qualcomm AI Hub's published latencies"  # A fitted setting's source.


class Errors(Record):
    """A summary of relative errors without their signs: 0.1 means 10% too high or too low."""

    networks: int
    latencies: int
    median: float
    worst: float


class Accuracy(Record):
    """The errors on two sets of networks. No network is timed with rates fitted to itself."""

    left_out: Errors = Field(description="Each network, with rates fitted to the others alone.")
    others: Errors = Field(description="Published networks that the fit does not use.")


def measured_accuracy() -> Accuracy:
    return Accuracy.model_validate_json(FILE.read_bytes())
