"""What all request models share."""

from collections.abc import Collection, Mapping
from functools import cache
from typing import Annotated, Any, ClassVar, get_args, get_origin

import numpy as np
from pydantic import (
    AfterValidator,
    BaseModel,
    BeforeValidator,
    ConfigDict,
    WithJsonSchema,
    model_validator,
)

from phistar.solvers.inputs.values import unboxed
from phistar.solvers.inputs.words import unknown


def _integral(value: Any) -> Any:
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _listed(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        value = value.tolist()
    if isinstance(value, str):
        return [value]
    if isinstance(value, set | frozenset):
        return sorted(value, key=str)
    return list(value) if isinstance(value, tuple) else value


Integer = Annotated[int, BeforeValidator(_integral)]  # JSON doesn't tell 3 from 3.0
OneOrMany = BeforeValidator(_listed)  # for a list of names


def one_of(what: str, known: Collection[str]) -> tuple[AfterValidator, WithJsonSchema]:
    """Annotations for a string from a list, which offer the nearest name in place of all."""

    def check(name: str) -> str:
        if name not in known:
            raise ValueError(unknown(what, name, known))
        return name

    return AfterValidator(check), WithJsonSchema({"type": "string", "enum": list(known)})


def takes_list(annotation: Any) -> bool:
    kind = get_origin(annotation) or annotation
    return kind in (list, tuple) or (
        kind is not dict and any(map(takes_list, get_args(annotation)))
    )


class Model(BaseModel):
    """Strict: true is no number, nor is a string, and an unknown field is a mistake."""

    model_config = ConfigDict(
        strict=True, frozen=True, extra="forbid", allow_inf_nan=False, defer_build=True
    )

    unboxes: ClassVar[bool] = True  # whether [0.1] stands for 0.1 where no list belongs

    @model_validator(mode="before")
    @classmethod
    def _known_fields(cls, given: Any) -> Any:
        if not isinstance(given, Mapping):
            return given
        scalar = cls._scalar_fields()
        for name in given:
            if name not in scalar:
                raise ValueError(cls.misplaced(name) or unknown("field", name, scalar))
        return {
            name: unboxed(value) if scalar[name] else value
            for name, value in given.items()
            # R writes NULL as {}, which then stands for the default.
            if not (cls.unboxes and isinstance(value, dict) and not value)
            or cls.model_fields[name].is_required()
        }

    @classmethod
    @cache
    def _scalar_fields(cls) -> dict[str, bool]:
        """For each field, whether a list of one stands for its item."""
        fields = cls.model_fields.items()
        return {name: cls.unboxes and not takes_list(field.annotation) for name, field in fields}

    @classmethod
    def misplaced(cls, name: str) -> str | None:
        """What to say of an unknown field that belongs at another level."""
        fields = cls.model_fields
        if "mdp" in fields and name in getattr(fields["mdp"].annotation, "model_fields", ()):
            return f"{name} describes the MDP. Move it inside mdp."
        return None
