"""Models: ONNX files that the device holds, for graphs to be loaded from."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.core.reporting.format import quoted
from htpsim_device.qnn.engines.base import Engine
from htpsim_device.qnn.graphs.calls import ModelInfo, UploadModel

if TYPE_CHECKING:
    from htpsim_device.qnn.compiler.reading.model import OnnxModel


@dataclass(eq=False, repr=False, kw_only=True)
class Model(DeviceObject):
    kind = Kind.MODEL
    any_process = True  # It stands for a file.

    onnx: "OnnxModel"

    @property
    def leaks(self) -> bool:
        return False

    def info(self) -> ModelInfo:
        return ModelInfo(
            **self.identity(),
            inputs=[port.info() for port in self.onnx.inputs],
            outputs=[port.info() for port in self.onnx.outputs],
        )


class Models:
    def __init__(self, core: Core, engine: Engine) -> None:
        self._core = core
        self._engine = engine

    @handles(UploadModel)
    def upload(self, call: UploadModel) -> ModelInfo:
        from htpsim_device.qnn.compiler.reading.model import OnnxModel, external_tensors, parse

        proto = parse(call.payload)
        # Following such a reference would let any client read the server's files.
        if external := external_tensors(proto):
            raise InvalidRequest(
                f"the model keeps {quoted((t.name for t in external), most=3)} as external data, "
                "and the device reads no files. Save it as one file, or give its path to the "
                "SDK, which reads the data on your side."
            )
        model = Model(name=call.name, onnx=OnnxModel.of(proto, self._core.limits))
        return self._core.objects.add(model).info()
