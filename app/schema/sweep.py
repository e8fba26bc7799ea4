"""A sweep's request and its answer, which is also the result of `phistar.sweep`."""

import math
from typing import Annotated, Any, Literal

from pydantic import Field, field_validator

from phistar.app.schema.answer import Analysis, Answer
from phistar.app.schema.base import Model, OneOrMany
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.problem_details import ProblemDetails
from phistar.app.schema.simulate import Simulation

MAX_POINTS = 10_000
Format = Literal["json", "csv", "latex"]


class SweepRequest(Model):
    """One request, at every combination of some values."""

    request: dict[str, Any] = Field(
        description="As for `/v1/analyze`, or for `/v1/simulate` if there is an `algorithm`. It "
        "may leave out the fields that are swept. `time_limit` holds for each point."
    )
    grid: dict[str, Annotated[list[Any], Field(min_length=1), OneOrMany]] = Field(
        min_length=1,
        max_length=16,
        description="Values by field, such as `epsilon`, `mdp.horizon` or "
        f"`mdp.parameters.length`. The last varies fastest. At most {MAX_POINTS:,} points.",
    )

    @field_validator("grid")
    @classmethod
    def _sound(cls, grid: dict[str, list[Any]]) -> dict[str, list[Any]]:
        for field in grid:
            if (name := field.partition(".")[0]) in MDPSpec.model_fields:
                raise ValueError(f"{name} describes the MDP. Write it as mdp.{name}.")
        if (points := math.prod(map(len, grid.values()))) > MAX_POINTS:
            raise ValueError(f"There are {points:,} points; the limit is {MAX_POINTS:,}. Split it.")
        return grid


class SweepPoint(Answer):
    """If the sweep ended before this point began, it has neither result nor error."""

    values: dict[str, Any] = Field(description="Of the swept fields.")
    result: Analysis | Simulation | None = Field(
        description="It has `exploration_policy` only if `include` names `policies`."
    )
    error: ProblemDetails | None


class Sweep(Answer):
    """The answer at each point of a grid."""

    grid: dict[str, list[Any]]
    points: list[SweepPoint]
