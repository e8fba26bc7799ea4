"""An MDP's description: the fields of a request's `mdp`, which are also the library's keywords."""

import math
from collections.abc import Mapping
from dataclasses import dataclass, fields, replace
from typing import Any, Self

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.forms import FORMS
from phistar.solvers.inputs.readers.labels import read_initial, read_terminal, with_labels
from phistar.solvers.inputs.readers.rewards import REWARD_AXES, with_rewards, with_sparse_rewards
from phistar.solvers.inputs.reading import Reading
from phistar.solvers.inputs.values import (
    read_count,
    read_flags,
    read_number,
    read_tensor,
    wrong_shape,
)
from phistar.solvers.inputs.words import quote, unknown
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import DUST, ENDS, Table
from phistar.solvers.numerics.arrays import Bools

_CHOICES = {"layout": ("state_first", "action_first"), "reward_axes": REWARD_AXES}


@dataclass(frozen=True, eq=False)
class Description:
    form: str  # a key of FORMS
    dynamics: Any  # the value of that field
    parameters: Any = None
    layout: Any = "state_first"
    horizon: Any = None
    initial: Any = None
    rewards: Any = None
    sparse_rewards: Any = None
    reward_axes: Any = None
    available: Any = None
    terminal_states: Any = None
    states: Any = None
    actions: Any = None
    normalize: Any = False
    zero_below: Any = DUST

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        """None stands for the default."""
        known = [*FORMS, *(field.name for field in fields(cls)[2:])]
        for name in given:
            if name not in known:
                raise InputError(unknown("field", name, known))
        values = {name: value for name, value in given.items() if value is not None}
        forms = [name for name in FORMS if name in values]
        if len(forms) != 1:
            found = " and ".join(forms) or "none"
            raise InputError(f"Give exactly one of {', '.join(FORMS)}; found {found}.")
        return cls(forms[0], values.pop(forms[0]), **values)

    def read(self, limits: Limits) -> Table:
        """The table shares no memory with the description."""
        self._check_fields()
        zero_below = read_number(self.zero_below, "zero_below")
        if not 0 <= zero_below < 1:
            raise InputError(f"zero_below is {quote(zero_below)}, but must be from 0 to below 1.")
        form, horizon = FORMS[self.form], self.horizon
        if horizon is not None:
            horizon = read_count(horizon, "horizon", limits.horizon)
        reading = Reading(horizon, self.layout, zero_below, self.parameters or {}, limits)
        table = replace(form.read(self.dynamics, reading), normalize=bool(self.normalize))
        table = with_labels(table, self.states, self.actions, form.may_grow, limits)
        terminal = read_terminal(table, self.terminal_states)
        if self.available is not None:
            table = _masked(table, self.available, limits)
        if terminal.any():
            table = table.with_outcomes(
                np.repeat(~terminal[table.state], np.diff(table.first_outcome))
            )
        table, dust = _without_dust(table, zero_below)
        _check_size(table.probability.size, limits)
        table = self._rewarded(table, terminal, limits)
        if self.initial is not None:
            start, start_dust = read_initial(table, self.initial, zero_below)
            table = replace(table, start_state=np.flatnonzero(start), start_mass=start[start > 0])
            dust += start_dust
        if dust:
            table = table.with_warning(
                f"Dropped {dust:,} {'probability' if dust == 1 else 'probabilities'} within "
                f"zero_below = {zero_below:g} of 0 as rounding dust. Set it to 0 to keep them."
            )
        return _ended(table, terminal) if terminal.any() else table

    def _given(self, *names: str) -> list[str]:
        return [name for name in names if getattr(self, name) is not None]

    def _check_fields(self) -> None:
        form = FORMS[self.form]
        sources = self._given("rewards", "sparse_rewards") + [self.form] * form.brings_rewards
        if len(sources) > 1:
            raise InputError(f"{sources[0]} and {sources[1]} both give rewards. Keep one of them.")
        if form.needs_initial and self.initial is None:
            raise InputError(
                f"initial is required with {self.form}, which has no start. {form.needs_initial}"
            )
        if self.parameters is not None and not form.has_parameters:
            raise InputError("parameters belong to catalog. Name an entry, or leave them out.")
        if not isinstance(self.parameters, Mapping | None):
            raise InputError(f"parameters is {quote(self.parameters)}, but must be an object.")
        if not isinstance(self.normalize, bool | np.bool_):
            raise InputError(f"normalize is {quote(self.normalize)}, but must be true or false.")
        for name in self._given(*_CHOICES):
            value = getattr(self, name)
            if not (isinstance(value, str) and value in _CHOICES[name]):
                raise InputError(unknown(name, value, _CHOICES[name]))

    def _rewarded(self, table: Table, terminal: Bools, limits: Limits) -> Table:
        rewards = None if self.rewards is None else read_tensor(self.rewards, "rewards")
        action_first = self.layout == "action_first"
        if action_first and not FORMS[self.form].has_layout and not (rewards and rewards.shape[2:]):
            raise InputError(
                "layout only orders `transitions`, and rewards with an s' axis. Everything else "
                "has the state before the action. Reorder it if need be, and leave layout out."
            )
        if rewards:
            table, unpaid = with_rewards(table, rewards, action_first, self.reward_axes, terminal)
        elif self.sparse_rewards is not None:
            table, unpaid = with_sparse_rewards(table, self.sparse_rewards, terminal, limits)
        elif table.reward is not None and terminal.any():
            rewarded = table.state[np.atleast_2d(table.reward).any(axis=0)]
            unpaid = np.unique(rewarded[terminal[rewarded]])
        else:
            return table
        if unpaid.size == 0:
            return table
        others = f" So do {unpaid.size - 1:,} more terminal states." if unpaid.size > 1 else ""
        return table.with_warning(
            f"Terminal {table.name_state(unpaid[0])} holds a reward that is never paid, as nothing "
            f"acts there.{others} To pay for arriving, reward the step that enters it."
        )


def _masked(table: Table, value: Any, limits: Limits) -> Table:
    mask = read_flags(value, "available")
    pairs = (table.states, table.actions)
    if mask.shape not in (pairs, (table.horizon, *pairs)):
        raise wrong_shape("available", mask.shape, sa=pairs, hsa=(table.horizon, *pairs))
    if mask.ndim == 3 and (mask == mask[0]).all():
        mask = mask[0]
    if mask.ndim == 2:
        keep = mask[table.state, table.action]
    elif table.stage is not None:
        keep = mask[table.stage, table.state, table.action]
    else:
        keep = mask[:, table.state, table.action]
        _check_size(int(keep.sum(axis=0) @ np.diff(table.first_outcome)), limits)
        stage, row = np.nonzero(keep)
        return table.with_rows(row, stage)
    return table if keep.all() else table.with_rows(np.flatnonzero(keep))


def _without_dust(table: Table, zero_below: float) -> tuple[Table, int]:
    """Also refuses what is no probability, and counts the dust."""
    probability = table.probability
    good = np.isfinite(probability) & (probability >= -zero_below)
    if not good.all():
        outcome = np.argmin(good)
        row = int(np.searchsorted(table.first_outcome, outcome, side="right")) - 1
        state = table.next_state[outcome]
        raise InputError(
            f"The transitions of {table.name_row(row)} give "
            f"{'the end of the episode' if state == ENDS else table.name_state(state)} the "
            f"probability {quote(probability[outcome])}. It must be from 0 to 1."
        )
    keep = probability > zero_below
    return table.with_outcomes(keep), int(np.count_nonzero(probability[~keep]))


def _check_size(transitions: int, limits: Limits) -> None:
    if transitions > limits.transitions:
        raise LimitError(
            f"The MDP needs {transitions:,} stored transition probabilities, but the limit is "
            f"{limits.transitions:,}. If they or `available` vary by stage, lower the horizon."
        )


def _ended(table: Table, terminal: Bools) -> Table:
    starts = ~terminal[table.start_state]
    if not starts.any():
        raise InputError(
            "Every episode starts in one of terminal_states, so there is nothing to explore. Set "
            "initial (by default, state 0) to a state that is not terminal."
        )
    return replace(
        table,
        next_state=np.where(terminal[table.next_state], ENDS, table.next_state),
        start_state=table.start_state[starts],
        start_mass=table.start_mass[starts],
        start_lost=math.fsum(table.start_mass[~starts]),
    )
