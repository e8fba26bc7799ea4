"""An MDP as its author wrote it, before anyone knows which parts are live. Readers make these."""

import math
from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple, Self, TypeVar

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.numerics.arrays import Bools, Floats, Ints, frozen, lengths

ENDS = -1  # the next state of an outcome that ends the episode
ROW_SUM_SLACK = 1e-5  # a distribution that sums to within this of 1 is rescaled without asking
DUST = 1e-15  # a probability this close to 0 is rounding in double precision, as 1 - 0.7 - 0.3

_Scalar = TypeVar("_Scalar", bound=np.generic)


class Table(NamedTuple):
    """One row for each available (state, action), or (stage, state, action), in sorted order.

    Terminal states have no outcomes, and outcomes that enter them are `ENDS`. Probabilities are
    positive and finite. A row may repeat a next state and need not sum to 1. Indices start at 0,
    and rewards are as given: `rewards.py` says how they count.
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
    index_base: int = 0  # what the author calls the first stage, state and action
    discount: float = 1.0
    terminal_reward: Floats | None = None  # by state; only beside `reward`
    outcome_reward: Floats | None = None  # what `reward` is the mean of, if it varies within a row
    terminal: Bools | None = None  # by state, if there are terminal states
    entered: Ints | None = None  # `next_state`, but with the state that an ending outcome enters
    start_lost: float = 0.0  # the start mass on terminal states
    catalog: str | None = None  # the entry that it was built from
    parameters: Mapping[str, Any] | None = None  # all of that entry's, as JSON holds them

    @classmethod
    def of(
        cls,
        shape: Sequence[int],
        rows: Sequence[Ints],
        outcomes: tuple[Ints, Ints, Floats],
        reward: Floats | None = None,
        start: Floats | None = None,
    ) -> Self:
        """`shape` is H, S and A, and `rows` the states and actions, after any stages. `start` is by
        state, and by default state 0."""
        (horizon, states, actions), (*stage, state, action) = shape, rows
        start = np.ones(1) if start is None else start
        keys, starts = (stage[0] if stage else None, state, action), np.flatnonzero(start)
        return cls(horizon, states, actions, *keys, *outcomes, reward, starts, start[starts])

    def read_only(self) -> Self:
        fields: list[Any] = [
            frozen(own, own.dtype.type) if isinstance(own, np.ndarray) else own for own in self
        ]
        return type(self)(*fields)

    def with_rows(self, row: Ints, stage: Ints | None = None) -> Self:
        """Only these rows. Given their stages, a stationary table becomes stage-dependent."""
        sizes = lengths(self.first_outcome)[row]
        first_outcome = np.append(0, np.cumsum(sizes))
        shift = np.repeat(self.first_outcome[row] - first_outcome[:-1], sizes)
        outcome = np.arange(first_outcome[-1]) + shift
        rows = self._replace(
            stage=stage if self.stage is None else self.stage[row],
            state=self.state[row],
            action=self.action[row],
            reward=_taken(self.reward, row, stage),
        )
        staged = None if stage is None else np.repeat(stage, sizes)
        return rows._with(first_outcome, outcome, staged)

    def with_outcomes(self, keep: Bools) -> Self:
        if keep.all():
            return self
        dropped = np.searchsorted(np.flatnonzero(~keep), self.first_outcome)
        return self._with(self.first_outcome - dropped, keep)

    def _with(self, first_outcome: Ints, outcome: Ints | Bools, stage: Ints | None = None) -> Self:
        return self._replace(
            first_outcome=first_outcome,
            next_state=self.next_state[outcome],
            probability=self.probability[outcome],
            outcome_reward=_taken(self.outcome_reward, outcome, stage),
            entered=None if self.entered is None else self.entered[outcome],
        )

    def with_terminal(self, terminal: Bools) -> Self:
        """Episodes end on entering these states, which must have no outcomes."""
        starts = ~terminal[self.start_state]
        return self._replace(
            next_state=np.where(terminal[self.next_state], ENDS, self.next_state),
            entered=self.arrivals(),
            terminal=terminal if self.terminal is None else terminal | self.terminal,
            start_state=self.start_state[starts],
            start_mass=self.start_mass[starts],
            start_lost=math.fsum(self.start_mass[~starts]),
        )

    def with_warning(self, warning: str) -> Self:
        return self._replace(warnings=tuple(dict.fromkeys((*self.warnings, warning))))

    def by_outcome(self, by_row: NDArray[_Scalar]) -> NDArray[_Scalar]:
        return np.repeat(by_row, lengths(self.first_outcome), axis=-1)

    @property
    def complete(self) -> bool:
        """Whether every action is available everywhere."""
        stages = 1 if self.stage is None else self.horizon
        return self.state.size == stages * self.states * self.actions

    def available(self) -> Bools:
        """`[h][s][a]`, with one stage if it is stationary: which have a row."""
        shape = 1 if self.stage is None else self.horizon, self.states, self.actions
        if self.complete:
            return np.ones(shape, np.bool_)
        available = np.zeros(shape, np.bool_)
        available[0 if self.stage is None else self.stage, self.state, self.action] = True
        return available

    def shares(self) -> Floats:
        """`probability`, with each row rescaled to sum to 1."""
        return self.probability / self.by_outcome(row_sums(self.first_outcome, self.probability))

    def arrivals(self) -> Ints:
        """By outcome: the state that it enters, even if that ends the episode, or `ENDS`."""
        return self.next_state if self.entered is None else self.entered

    @property
    def rewards_vary(self) -> bool:
        """Whether what a row counts may depend on the stage, even if the rows do not."""
        by_stage = self.reward is not None and (self.reward.ndim == 2 or self.discount < 1)
        return by_stage or self.terminal_reward is not None

    def start_distribution(self) -> Floats:
        """By state. All the mass on terminal states is on the first of them."""
        start = np.zeros(self.states)
        start[self.start_state] = self.start_mass
        if self.terminal is not None:
            start[np.argmax(self.terminal)] = self.start_lost
        return start

    def row_of(self, outcome: int) -> int:
        return int(np.searchsorted(self.first_outcome, outcome, side="right")) - 1

    def final_states(self) -> Ints:
        """By outcome: `next_state`, but with terminal states in place of `ENDS`."""
        if self.entered is None or self.terminal is None:
            return self.next_state
        return np.where(self.terminal[self.entered], self.entered, self.next_state)

    def name_row(self, row: int) -> str:
        stage = "" if self.stage is None else f"{self.name_stage(self.stage[row])}, "
        return f"{stage}{self.name_state(self.state[row])}, {self.name_action(self.action[row])}"

    def name_stage(self, stage: int) -> str:
        return f"stage {stage + self.index_base}"

    def name_state(self, state: int) -> str:
        return self._name("state", state, self.state_names)

    def name_action(self, action: int) -> str:
        return self._name("action", action, self.action_names)

    def _name(self, what: str, index: int, names: tuple[str, ...] | None) -> str:
        return f"{what} {index + self.index_base}" + (f" ({names[index]!r})" if names else "")


def _taken(rewards: Floats | None, index: Ints | Bools, stage: Ints | None) -> Floats | None:
    if rewards is None:
        return None
    return rewards[..., index] if stage is None or rewards.ndim == 1 else rewards[stage, index]


def row_sums(first: Ints, values: Floats) -> Floats:
    """Over the last axis, between the offsets `first`; 0 for an empty row.

    Slower than `run_totals`, but in NumPy's order, on which the fingerprints of saved answers rest.
    """
    filled = np.flatnonzero(lengths(first))
    sums = np.zeros((*values.shape[:-1], first.size - 1))
    with np.errstate(over="ignore", invalid="ignore"):  # such sums are refused later
        sums[..., filled] = np.add.reduceat(values, first[filled], axis=-1)
    return sums


def run_starts(*keys: Ints) -> Ints:
    """Where each run of equal keys begins, and then their length."""
    begins = np.zeros(keys[0].size + 1, np.bool_)
    begins[0] = begins[-1] = True
    for key in keys:
        begins[1:-1] |= key[1:] != key[:-1]
    return begins.nonzero()[0]


def rounding_advice(probabilities: Floats) -> str:
    """Names the cause, if rounding to four digits explains why they do not sum to 1."""
    given = probabilities.clip(-2, 2)  # or rounding them could overflow
    four = (given.round(4) == given) & (given.round(3) != given)
    if not four.any() or abs(given.sum() - 1) > 0.51e-4 * given.size:
        return ""
    return " They are rounded to four digits, as R's jsonlite does unless it is given digits = NA."
