"""The base classes of everything that crosses a transport: `Request` and `Record`."""

from typing import get_args

from pydantic import BaseModel, ConfigDict


class _LazyModel(BaseModel):
    """A model whose validator and serializer are built at first use, to keep imports fast."""

    model_config = ConfigDict(defer_build=True, ser_json_inf_nan="strings")

    @classmethod
    def __pydantic_on_complete__(cls) -> None:
        """Build the models in this one's fields too.

        Validating this model makes instances of them without building them. Before version 2.14,
        pydantic cannot serialize such an instance where any type may stand, as in a plain dict.
        """
        for field in cls.model_fields.values():
            build_models_in(field.annotation)


class Request(_LazyModel):
    """What a client sends. An unknown field is a mistake, and is refused."""

    model_config = ConfigDict(extra="forbid", frozen=True)

    def to_json(self, without: set[str] | None = None) -> bytes:
        """Serialize it without its defaults, so that an older server sees no unknown field."""
        return self.model_dump_json(exclude=without, exclude_defaults=True).encode()


class Record(_LazyModel):
    """What the device sends. A client ignores the fields that a newer server adds."""

    model_config = ConfigDict(json_schema_serialization_defaults_required=True)


def build_models_in(annotation: object) -> None:
    """Build the models that a type such as `list[Finding] | None` mentions."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        annotation.model_rebuild()
    for argument in get_args(annotation):
        build_models_in(argument)
