"""The calls on models and graphs."""

from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import (
    Discriminator,
    Field,
    JsonValue,
    Tag,
    ValidationError,
    ValidatorFunctionWrapHandler,
    WrapValidator,
    model_validator,
)

from htpsim_device.core.api.base_models import Record, Request
from htpsim_device.core.api.calls import Call, Create, Delete, Get, Info, ListAll, Reply
from htpsim_device.core.api.fields import (
    MAX_NUMBER,
    MAX_RANK,
    Base64,
    DType,
    DTypeName,
    Flag,
    Id,
    Name,
    Natural,
    Payload,
    Positive,
    Shape,
)
from htpsim_device.core.api.kinds import Kind
from htpsim_device.memory.calls import TensorInfo, TensorRef
from htpsim_device.qnn.graphs.plan import Plan

Dim = int | str | None
Precision = Literal["exact", "fp16"]
# Exporters make long tensor names, so these are not held to the length of an object's name.
TensorName = Annotated[str, Field(max_length=4096)]
NestedLists = Annotated[
    Any, Field(description='Nested lists of numbers. "NaN" and "Infinity" are written as strings.')
]


def _one_cause(given: object, validate: ValidatorFunctionWrapHandler) -> object:
    """Give one error for a bad dimension. Pydantic would give one for each type in the union."""
    try:
        return validate(given)
    except ValidationError:
        raise ValueError(
            f"a dimension is a whole number from 0 to {MAX_NUMBER}, or a name if it varies"
        ) from None


_GivenDim = Annotated[Natural | Name | None, WrapValidator(_one_cause)]


class Quantization(Request):
    """QNN's encoding: real = (q + offset) × scale, so the offset is minus ONNX's zero point."""

    scale: Annotated[float, Field(gt=0, allow_inf_nan=False)]
    offset: Annotated[int, Field(ge=-(2**32), le=2**32)]


class PortSpec(Request):
    """An input or output. A dimension is a size or a name; in an output, null is unknown."""

    name: Annotated[TensorName, Field(min_length=1)]
    dtype: DType
    shape: Annotated[tuple[_GivenDim, ...], Field(max_length=MAX_RANK)]
    quantization: Quantization | None = None


class PortInfo(Record):
    """An input or output of a model or a graph."""

    name: str
    dtype: DTypeName
    shape: tuple[Dim, ...] | None
    max_shape: tuple[int, ...] | None = Field(None, description="At the bounds, if that is known.")
    quantization: Quantization | None = None


class Values(Request):
    """Elements that travel in the request: as `data`, or packed as `base64`."""

    data: NestedLists = None
    base64: Base64 | None = None
    dtype: DType | None = None
    shape: Shape | None = None

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if (self.data is None) == (self.base64 is None):
            raise ValueError("give either 'data' or 'base64'")
        if self.base64 is not None and (self.dtype is None or self.shape is None):
            raise ValueError("'base64' needs 'dtype' and 'shape'")
        return self


class Constant(Values):
    """A weight or other constant of a graph that is built from nodes."""

    dtype: DType
    shape: Shape


class Node(Request):
    """An ONNX operator, as of opset 21."""

    op: Name
    inputs: tuple[TensorName, ...]
    outputs: tuple[TensorName, ...]
    attributes: dict[Name, JsonValue] = Field(default_factory=dict)
    name: Name | None = None


class BinaryFile(Request):
    """A context binary that lies beside a model. The device needs its size, but not its bytes."""

    size_bytes: Natural
    id: Name | None = Field(
        None, description="Graphs of one context are charged once for binaries of equal id."
    )


class ModelInfo(Info):
    """An uploaded model."""

    inputs: list[PortInfo]
    outputs: list[PortInfo]
    binaries: list[str] = Field(
        [], description="The context binaries that an EPContext model expects beside it."
    )


class UploadModel(Create[ModelInfo]):
    """Hand over an ONNX model, with its weights inside it."""

    call_name = "upload_model"

    payload: Payload


class GetModel(Get[ModelInfo]):
    call_name, of = "get_model", Kind.MODEL


class ListModels(ListAll[ModelInfo]):
    call_name, of = "list_models", Kind.MODEL


class DeleteModel(Delete):
    """Forget a model. The graphs that were loaded from it keep working."""

    call_name, of = "delete_model", Kind.MODEL


class GraphInfo(Info):
    """A loaded graph."""

    context: str
    session: str
    inputs: list[PortInfo]
    outputs: list[PortInfo]
    bounds: dict[str, int]
    aliases: dict[str, str]
    weights: str | None
    vtcm_bytes: int | None = Field(description="What it was built for, if that was given.")
    precision: Precision
    plan: Plan


class Load(Create[GraphInfo]):
    """Make a graph: from a `model`, from `nodes`, or declared by its `weights_bytes` alone."""

    call_name = "load"
    users_data: ClassVar = {"nodes": True, "constants": True}

    context: Id
    model: Id | None = None
    inputs: tuple[PortSpec, ...] | None = None
    outputs: tuple[PortSpec, ...] | None = None
    nodes: tuple[Node, ...] | None = None
    constants: dict[TensorName, Constant] = Field(default_factory=dict)
    weights_bytes: Natural | None = None
    spill_fill_bytes: Natural = 0
    binaries: dict[TensorName, BinaryFile] = Field(
        default_factory=dict, description="For each of the model's `binaries`."
    )
    dims: dict[TensorName, Natural] = Field(
        default_factory=dict, description="Sizes for named dimensions."
    )
    bounds: dict[TensorName, Positive] = Field(
        default_factory=dict, description="The largest sizes of dimensions that vary between runs."
    )
    aliases: dict[TensorName, TensorName] = Field(
        default_factory=dict, description="`{output: input}`: pairs that may share memory."
    )
    weights: Name | None = Field(
        None, description="Graphs of one context with the same key share their common weights."
    )
    target: Name | None = Field(
        None, description="The SoC or architecture (`v73`) it was built for. By default, this one."
    )
    vtcm_bytes: Natural | None = Field(
        None, description="The VTCM it was built for. By default, and with 0, all of its target's."
    )
    precision: Precision = Field(
        "exact", description="`fp16` rounds floating point between operators, as HTP does."
    )
    cpu_fallback: Flag = Field(True, description="Whether the CPU may run what HTP cannot.")

    @model_validator(mode="after")
    def _one_form(self) -> Self:
        if sum(form is not None for form in (self.model, self.nodes, self.weights_bytes)) != 1:
            raise ValueError("give exactly one of 'model', 'nodes' and 'weights_bytes'")
        if self.model is not None and (self.inputs, self.outputs) != (None, None):
            raise ValueError("a 'model' brings its own 'inputs' and 'outputs'")
        if self.model is None and (self.inputs is None or not self.outputs):
            raise ValueError("a graph with no 'model' needs 'inputs' and at least one of 'outputs'")
        if self.constants and self.nodes is None:
            raise ValueError("'constants' go with 'nodes'")
        if self.binaries and self.model is None:
            raise ValueError("'binaries' go with a 'model'")
        if self.spill_fill_bytes and self.weights_bytes is None:
            raise ValueError("'spill_fill_bytes' goes with 'weights_bytes'")
        return self


class GetGraph(Get[GraphInfo]):
    call_name, of = "get_graph", Kind.GRAPH


class ListGraphs(ListAll[GraphInfo]):
    call_name, of = "list_graphs", Kind.GRAPH


class Unload(Delete):
    """Free a graph, with its weights, its scratch memory and its own outputs."""

    call_name, of = "unload", Kind.GRAPH


class RegistrationRef(Request):
    """A registration, used in place. A smaller `shape` is packed densely from its start."""

    registration: Id
    shape: Shape | None = None


def _binding_form(given: object) -> str | None:
    """Tell which kind of binding a value is, so that pydantic checks only that kind."""
    if not isinstance(given, dict):
        return _FORMS.get(type(given))
    for key in ("registration", "buffer", "data"):
        if key in given:
            return key
    return "data" if "base64" in given else None


_FORMS: dict[type, str] = {RegistrationRef: "registration", TensorRef: "buffer", Values: "data"}
_Registered = Annotated[RegistrationRef, Tag("registration")]
_Staged = Annotated[TensorRef, Tag("buffer")]
InputBinding = Annotated[
    _Registered | _Staged | Annotated[Values, Tag("data")],
    Discriminator(
        _binding_form,
        custom_error_type="binding",
        custom_error_message="an input is {registration}, {buffer, dtype, shape} or {data}",
    ),
]
OutputBinding = Annotated[
    _Registered | _Staged,
    Discriminator(
        _binding_form,
        custom_error_type="binding",
        custom_error_message="an output is {registration} or {buffer, dtype, shape}",
    ),
]


class OutputInfo(TensorInfo):
    """Where a result is, with its actual shape."""

    registration: str | None
    data: NestedLists = None


class Executed(Reply):
    """The result of one run."""

    outputs: dict[str, OutputInfo]
    copied_bytes: int = Field(description="What QNN would stage of these inputs and outputs.")
    time_us: float = Field(description="An estimate.")


class Execute(Call[Executed]):
    """Run a graph. An output that is left unbound goes to a buffer that the graph owns."""

    call_name = "execute"
    users_data: ClassVar = {"inputs": {"__all__": {"data", "base64"}}}

    id: Id
    inputs: dict[TensorName, InputBinding]
    outputs: dict[TensorName, OutputBinding] = Field(default_factory=dict)
    return_data: Flag = False
