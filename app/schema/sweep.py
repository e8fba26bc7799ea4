"""A sweep's request and its answer, which is also the result of `phistar.sweep`."""

import math
from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    PlainSerializer,
    ValidatorFunctionWrapHandler,
    WithJsonSchema,
    WrapValidator,
    field_validator,
    model_validator,
)

from phistar.app.schema.answer import Analysis, Answer
from phistar.app.schema.base import Model, OneOrMany
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.problem_details import ProblemDetails
from phistar.app.schema.simulate import Simulation

MAX_POINTS = 10_000
Format = Literal["json", "csv", "latex"]


def _axis(given: Any, handler: ValidatorFunctionWrapHandler) -> Any:
    if isinstance(given, dict) and given and all(isinstance(name, str) for name in given):
        return given
    return handler(given)


_LISTED = {"type": "array", "items": {}, "minItems": 1}
_NAMED = {"type": "object", "additionalProperties": True, "minProperties": 1}
_Axis = Annotated[
    list[Any],
    Field(min_length=1),
    OneOrMany,
    WrapValidator(_axis),
    PlainSerializer(lambda axis: axis),
    WithJsonSchema({"anyOf": [_LISTED, _NAMED]}),
]


class SweepRequest(Model):
    """One request, at every combination of some values."""

    request: dict[str, Any] = Field(
        {},
        description="As for `/v1/analyze`, or for `/v1/simulate` if there is an `algorithm`. It "
        "may leave out the fields that are swept. `time_limit` holds for each point.",
    )
    grid: dict[str, _Axis] = Field(
        min_length=1,
        max_length=16,
        description="Values by field, such as `epsilon`, `mdp.horizon` or "
        "`mdp.parameters.length`: a list, or an object that names them, as in "
        '`"mdp": {"lake": {...}, "taxi": {...}}`. The last field varies fastest. At most '
        f"{MAX_POINTS:,} points.",
    )

    @field_validator("grid")
    @classmethod
    def _sound(cls, grid: dict[str, Any]) -> dict[str, Any]:
        for field in grid:
            if (name := field.partition(".")[0]) in MDPSpec.model_fields:
                raise ValueError(f"{name} describes the MDP. Write it as mdp.{name}.")
        named = grid["mdp"] if isinstance(grid.get("mdp"), dict) else {}
        if not all(isinstance(mdp, dict) for mdp in named.values()):
            raise ValueError('mdp must name whole MDPs, as {"lake": {"catalog": "frozen_lake"}}.')
        if (points := math.prod(map(len, grid.values()))) > MAX_POINTS:
            raise ValueError(f"There are {points:,} points; the limit is {MAX_POINTS:,}. Split it.")
        return grid

    @model_validator(mode="after")
    def _no_mdp_is_lost(self) -> Self:
        if isinstance(self.grid.get("mdp"), dict) and self.request.get("mdp"):
            raise ValueError(
                "The grid names the MDPs, so leave mdp out of the request. To give them all one "
                'field, sweep it, as in "mdp.horizon": [20].'
            )
        return self


class SweepPoint(Answer):
    """If the sweep ended before this point began, it has neither result nor error."""

    values: dict[str, Any] = Field(description="Of the swept fields, or their names.")
    result: Analysis | Simulation | None = Field(
        description="It has `exploration_policy` only if `include` names `policies`."
    )
    error: ProblemDetails | None


class Sweep(Answer):
    """The answer at each point of a grid."""

    grid: dict[str, list[Any]]
    points: list[SweepPoint]
