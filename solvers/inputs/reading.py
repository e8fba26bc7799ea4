"""What every reader is told, beside the value that it reads."""

from dataclasses import dataclass
from typing import Any

from phistar.solvers.errors import InputError
from phistar.solvers.mdp.limits import Limits

# The axes of `transitions`, after any stage axis; `t` stands for s'.
LAYOUTS = {
    "state_first": "sat",
    "action_first": "ast",
    "action_last": "sta",
    "next_state_first": "tas",
}


@dataclass(frozen=True)
class Reading:
    given_horizon: int | None
    layout: str
    index_base: int
    companion: Any  # the value of the field that only this form takes
    limits: Limits
    time_limit: float

    @property
    def horizon(self) -> int:
        if self.given_horizon is None:
            raise InputError("horizon is required: the number of decisions in an episode.")
        return self.given_horizon
