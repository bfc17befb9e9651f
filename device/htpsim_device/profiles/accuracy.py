"""How far the estimates of time are from published ones. `tools.cost_model` measures it."""

from pathlib import Path

from pydantic import Field

from htpsim_device.core.api.base_models import Record

FILE = Path(__file__).with_name("accuracy.json")
FITTED = "fitted to Qualcomm AI Hub's published latencies"  # The source of such a setting.


class Errors(Record):
    """The sizes of relative errors, so 0.1 is 10% too high or too low."""

    networks: int
    latencies: int
    median: float
    worst: float


class Accuracy(Record):
    left_out: Errors = Field(description="Each network of the fit, by rates fitted without it.")
    others: Errors = Field(description="Published networks that the fit does not use.")


def measured_accuracy() -> Accuracy:
    return Accuracy.model_validate_json(FILE.read_bytes())
