"""What a family declares, and what builds its table within the limits."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from phistar.solvers.errors import LimitError
from phistar.solvers.inputs.catalog.parameters import Parameter
from phistar.solvers.mdp.limits import Limits, check_reading_time
from phistar.solvers.mdp.table import Table
from phistar.solvers.numerics.arrays import Bools, Ints

AL_MARJANI = (
    "Al-Marjani, Tirinzoni and Kaufmann, Active Coverage for PAC Reinforcement Learning, COLT 2023"
)
KAUFMANN = "Kaufmann et al., Adaptive Reward-Free Exploration, ALT 2021"


@dataclass(frozen=True)
class Entry:
    description: str
    source: str
    parameters: Mapping[str, Parameter]
    horizon: Callable[[Mapping[str, Any]], int]  # the default, from the parameters
    build: Callable[..., Table]  # takes a Builder, and the parameters by name

    @property
    def defaults(self) -> dict[str, Any]:
        return {name: parameter.default for name, parameter in self.parameters.items()}


def family(
    description: str, source: str, horizon: Callable[..., int], **parameters: Parameter
) -> Callable[[Callable[..., Table]], Entry]:
    """Declares the function below it as the catalogue's entry of that name."""
    return partial(Entry, description, source, parameters, horizon)


@dataclass(frozen=True)
class Builder:
    name: str
    horizon: int
    limits: Limits
    time_limit: float

    def check_size(self, states: int, actions: int, outcomes: int, layers: int = 1) -> None:
        """Refuses a size past the limits. A family calls it before it allocates."""
        limits, rows = self.limits, layers * states * actions
        for size, limit, what in (
            (states, limits.states, "states"),
            (actions, limits.actions, "actions"),
            (self.horizon, limits.horizon, "stages"),
            (rows, limits.live_triples, "rows of transitions"),
            (rows * outcomes, limits.transitions, "transition probabilities"),
        ):
            if size > limit:
                raise LimitError(
                    f"With these parameters {self.name} has more than {limit:,} {what}, which is "
                    "the limit. Choose a smaller one."
                )
        check_reading_time(rows, rows * outcomes, self.time_limit)

    def table(
        self,
        next_state: Ints,
        probability: ArrayLike,
        reward: ArrayLike,
        *,
        start: ArrayLike = 0,
        available: Bools | None = None,
        **labels: Any,
    ) -> Table:
        """From `[s][a][outcome]` or `[h][s][a][outcome]` arrays. `start` is drawn uniformly."""
        shape = next_state.shape[:-1]
        rows = np.broadcast_to(True if available is None else available, shape)
        mass = np.broadcast_to(np.asarray(probability, np.float64), next_state.shape)
        possible = (mass > 0) & rows[..., None]
        first = np.append(0, np.cumsum(possible.sum(axis=-1)[rows]))
        outcomes = first, next_state[possible].astype(np.int64, copy=False), mass[possible]
        reward = np.broadcast_to(np.asarray(reward, np.float64), shape)[rows]
        initial = np.bincount(np.atleast_1d(start)) / np.size(start)
        table = Table.of((self.horizon, *shape[-2:]), np.nonzero(rows), outcomes, reward, initial)
        return table._replace(**labels)
