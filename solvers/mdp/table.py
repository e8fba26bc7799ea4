"""An MDP as its author wrote it, before anyone knows which parts are live. Readers make these."""

from dataclasses import dataclass, fields, replace
from typing import Self

import numpy as np

from phistar.solvers.numerics.arrays import Bools, Floats, Ints, frozen

ENDS = -1  # the next state of an outcome that ends the episode
ROW_SUM_SLACK = 1e-5  # a distribution that sums to within this of 1 is rescaled without asking
DUST = 1e-15  # by default, a probability this close to 0 is rounding, such as 1 - 0.7 - 0.3


@dataclass(frozen=True, eq=False)
class Table:
    """One row for each available (state, action), or (stage, state, action), in sorted order.

    Terminal states have no outcomes, and outcomes that enter them are `ENDS`. Probabilities are
    positive and finite. A row may repeat a next state and need not sum to 1.
    """

    horizon: int
    states: int
    actions: int
    stage: Ints | None  # by row; None if stationary
    state: Ints
    action: Ints
    first_outcome: Ints  # by row, and one more
    next_state: Ints  # by outcome
    probability: Floats
    reward: Floats | None  # mean, by [row], or by [stage][row] beside stationary dynamics
    start_state: Ints  # increasing, none terminal
    start_mass: Floats  # positive; sums to less than 1 if episodes can start in a terminal state
    state_names: tuple[str, ...] | None = None
    action_names: tuple[str, ...] | None = None
    warnings: tuple[str, ...] = ()
    normalize: bool = False  # whether a live row may sum to anything positive, and is rescaled
    map: tuple[str, ...] | None = None  # of a grid: states number its cells but "#", row by row

    def __post_init__(self) -> None:
        for field in fields(self):
            if isinstance(array := getattr(self, field.name), np.ndarray):
                object.__setattr__(self, field.name, frozen(array, array.dtype.type))

    def with_rows(self, row: Ints, stage: Ints | None = None) -> Self:
        """Only these rows. Given their stages, a stationary table becomes stage-dependent."""
        sizes = np.diff(self.first_outcome)[row]
        first_outcome = np.append(0, np.cumsum(sizes))
        shift = np.repeat(self.first_outcome[row] - first_outcome[:-1], sizes)
        outcome = np.arange(first_outcome[-1]) + shift
        reward = self.reward
        if reward is not None:
            reward = reward[..., row] if stage is None or reward.ndim == 1 else reward[stage, row]
        return replace(
            self,
            stage=stage if self.stage is None else self.stage[row],
            state=self.state[row],
            action=self.action[row],
            first_outcome=first_outcome,
            next_state=self.next_state[outcome],
            probability=self.probability[outcome],
            reward=reward,
        )

    def with_outcomes(self, keep: Bools) -> Self:
        if keep.all():
            return self
        dropped = np.searchsorted(np.flatnonzero(~keep), self.first_outcome)
        return replace(
            self,
            first_outcome=self.first_outcome - dropped,
            next_state=self.next_state[keep],
            probability=self.probability[keep],
        )

    def with_warning(self, warning: str) -> Self:
        return replace(self, warnings=(*self.warnings, warning))

    def by_outcome(self, by_row: Ints) -> Ints:
        return np.repeat(by_row, np.diff(self.first_outcome))

    def name_row(self, row: int) -> str:
        stage = "" if self.stage is None else f"stage {self.stage[row]}, "
        return f"{stage}{self.name_state(self.state[row])}, {self.name_action(self.action[row])}"

    def name_state(self, state: int) -> str:
        return f"state {state}" + (f" ({self.state_names[state]!r})" if self.state_names else "")

    def name_action(self, action: int) -> str:
        names = self.action_names
        return f"action {action}" + (f" ({names[action]!r})" if names else "")


def run_starts(*keys: Ints) -> Ints:
    """Where each run of equal keys begins, and then their length."""
    begins = np.zeros(keys[0].size + 1, np.bool_)
    begins[0] = begins[-1] = True
    for key in keys:
        begins[1:-1] |= key[1:] != key[:-1]
    return np.flatnonzero(begins)
