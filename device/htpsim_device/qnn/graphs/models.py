"""Models: ONNX files that the device holds, for graphs to be loaded from."""

from dataclasses import dataclass

from htpsim_device.core.api.calls import handles
from htpsim_device.core.api.errors import InvalidRequest
from htpsim_device.core.api.kinds import Kind
from htpsim_device.core.core import Core
from htpsim_device.core.objects.base import DeviceObject
from htpsim_device.qnn.engines.base import Engine, EngineError
from htpsim_device.qnn.files.formats import refuse_other_formats
from htpsim_device.qnn.graphs.calls import ModelInfo, UploadModel
from htpsim_device.qnn.graphs.compiling import ModelSummary, summarize


@dataclass(eq=False, repr=False, kw_only=True)
class Model(DeviceObject):
    """An uploaded ONNX model. The device keeps its bytes, and only the engine parses them."""

    kind = Kind.MODEL
    any_process = True  # Like a file, which every process can open.

    raw: bytes
    summary: ModelSummary

    @property
    def leaks(self) -> bool:
        return False

    def info(self) -> ModelInfo:
        return ModelInfo(
            **self.identity(),
            inputs=[port.info() for port in self.summary.inputs],
            outputs=[port.info() for port in self.summary.outputs],
            binaries=self.summary.binary_files,
        )


class Models:
    """Handles uploads of models."""

    def __init__(self, core: Core, engine: Engine) -> None:
        self._core = core
        self._engine = engine

    @handles(UploadModel)
    def upload(self, call: UploadModel) -> ModelInfo:
        refuse_other_formats(call.payload)
        release = self._engine.reserve(call.payload.nbytes)
        self._core.call_context.undo.append(release)
        raw = bytes(call.payload)
        try:
            summary = self._engine.apply(summarize, raw, self._core.limits)
        except EngineError as error:
            raise InvalidRequest(f"the model cannot be read: {error}") from None
        model = self._core.objects.add(Model(name=call.name, raw=raw, summary=summary))
        model.on_release(release)
        return model.info()
