"""The file that `phistar.Identifier` saves."""

from typing import Annotated, Any, Literal

from pydantic import Field, Strict

from phistar.app.schema.base import Model
from phistar.app.schema.mdp import MDPSpec

_Outcomes = Annotated[tuple[list[int], list[int], list[float], list[float]], Strict(False)]


class SavedRound(Model):
    unboxes = False

    attempt: bool
    episodes: int = Field(ge=1)
    played: int = Field(ge=0)
    theta: float = Field(gt=0)
    policy: list[list[int]]
    quota: list[float]
    credit: list[list[list[float]]]
    tests: list[Annotated[tuple[int, int, float, float], Strict(False)]]
    shares: list[list[list[float]]]
    taken: list[list[list[float]]]
    samples: _Outcomes


class SavedIdentifier(Model):
    unboxes = False

    format: Literal["phistar.Identifier"]
    version: Literal[1]
    options: dict[str, Any]
    guess: MDPSpec | None
    support: MDPSpec | None
    counts: _Outcomes
    policy: list[list[int]]
    gap: float
    episodes: int = Field(ge=0)
    attempts: int = Field(ge=0)
    explored: Annotated[tuple[int, int], Strict(False)]
    round: SavedRound | None
