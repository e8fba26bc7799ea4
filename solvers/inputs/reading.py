"""What every reader is told, beside the value that it reads."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from phistar.solvers.errors import InputError
from phistar.solvers.mdp.limits import Limits


@dataclass(frozen=True)
class Reading:
    given_horizon: int | None
    layout: str
    zero_below: float
    parameters: Mapping[str, Any]
    limits: Limits

    @property
    def horizon(self) -> int:
        if self.given_horizon is None:
            raise InputError("horizon is required: the number of decisions in an episode.")
        return self.given_horizon
