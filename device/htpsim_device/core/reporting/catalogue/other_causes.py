"""Known causes of error codes that no rule covers, because htpsim does not model them."""

from typing import NamedTuple

from htpsim_device.core.api import codes
from htpsim_device.core.api.codes import Code


class OtherCause(NamedTuple):
    """A way in which a real device comes to give a code, and what to do about it."""

    code: Code
    summary: str
    source: str
    hint: str


OTHER_CAUSES = (
    OtherCause(
        codes.DEVICE_NOT_CREATED,
        "Most often, QNN could not load its skel, the library that it runs on the DSP.",
        "qualcomm/ai-hub-apps#158, qualcomm/qidk#7, pytorch/executorch#15387",
        "Look for 'Failed to load skel' earlier in the log. Ship the skel and stub for the chip's "
        "architecture, both from one QNN release, and put the skel's folder on ADSP_LIBRARY_PATH.",
    ),
    OtherCause(
        codes.DSP_EUNABLETOLOAD,
        "The DSP could not load a skel: the program's own, or QNN's.",
        "chraac/llama.cpp#41, pytorch/executorch#2788",
        "Check that the skel is built for the chip's architecture, and that its folder is on "
        "ADSP_LIBRARY_PATH.",
    ),
)
