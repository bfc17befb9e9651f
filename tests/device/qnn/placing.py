"""htpsim's placement of a model, without loading it on a device."""

from htpsim_device.core.limits import Limits
from htpsim_device.profiles.files import find_profile
from htpsim_device.qnn.compiler.analysis import analysed
from htpsim_device.qnn.compiler.compile import Compilation, Options
from htpsim_device.qnn.compiler.reading.model import OnnxModel
from htpsim_device.qnn.graphs.ports import Dimensions


def estimate(model, profile="SM8650"):
    """The plan, and the nodes on the CPU as the `cpu-fallback` finding lists them."""
    chip = find_profile(profile).settings
    analysis = analysed(OnnxModel.of(model, Limits()), Dimensions({}, {}), Limits())
    compilation = Compilation(analysis.network, chip, Options(chip.vtcm_bytes))
    fallbacks = [each for each in compilation.violations("it") if each.rule.id == "cpu-fallback"]
    return compilation.plan, fallbacks[0].data["nodes"] if fallbacks else []
