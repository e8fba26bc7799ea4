"""An MDP's description: the fields of a request's `mdp`, which are also the library's keywords."""

import math
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, fields
from functools import cache
from typing import Any, Self

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.axes import axes_of
from phistar.solvers.inputs.causes import check_index_base, check_sums, require_index_base
from phistar.solvers.inputs.dust import find_dust
from phistar.solvers.inputs.forms import FORMS
from phistar.solvers.inputs.frames import aligned
from phistar.solvers.inputs.readers.labels import (
    read_initial,
    read_notes,
    read_terminal,
    with_labels,
)
from phistar.solvers.inputs.readers.rewards import (
    REWARD_AXES,
    reward_forms,
    with_outcome_means,
    with_rewards,
    with_terminal_rewards,
    with_unpaid_warning,
)
from phistar.solvers.inputs.readers.sparse_rewards import with_sparse_rewards
from phistar.solvers.inputs.reading import LAYOUTS, Reading
from phistar.solvers.inputs.values import (
    is_null,
    read_count,
    read_flags,
    read_number,
    read_tensor,
    unboxed,
    wrong_shape,
)
from phistar.solvers.inputs.words import quote, unknown
from phistar.solvers.mdp.limits import Limits, check_reading_time
from phistar.solvers.mdp.rewards import stage_weights
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Bools

_CHOICES = {"layout": tuple(LAYOUTS), "reward_axes": tuple(REWARD_AXES)}
REWARD_FIELDS = ("rewards", "sparse_rewards", "outcome_rewards")
_OBJECTS = ("gymnasium", "parameters")
_SWITCHES = ("normalize", "terminal_step")
_NUMBERS: dict[str, tuple[Callable[[float], bool], str]] = {
    "zero_below": (lambda number: 0 <= number < 1, "from 0 to below 1"),
    "discount": (lambda number: 0 < number <= 1, "above 0 and at most 1"),
    "index_base": (lambda number: number in (0, 1), "0 or 1"),
}


@dataclass(frozen=True, eq=False)
class Description:
    """None stands for the default."""

    form: str  # a key of FORMS
    dynamics: Any  # the value of that field
    companion: Any  # and of the field that only it takes
    layout: Any = None
    horizon: Any = None
    initial: Any = None
    rewards: Any = None
    sparse_rewards: Any = None
    reward_axes: Any = None
    terminal_rewards: Any = None
    discount: Any = None
    available: Any = None
    terminal_states: Any = None
    terminal_step: Any = None
    states: Any = None
    actions: Any = None
    index_base: Any = None
    normalize: Any = None
    zero_below: Any = None
    notes: Any = None

    @classmethod
    @cache
    def field_names(cls) -> tuple[str, ...]:
        companions = [form.companion for form in FORMS.values() if form.companion]
        return *FORMS, *companions, *(field.name for field in fields(cls)[3:])

    @classmethod
    def of(cls, given: Mapping[str, Any]) -> Self:
        known = cls.field_names()
        for name in given:
            if name not in known:
                raise InputError(unknown("field", name, known))
        values = {
            name: _checked(name, value)
            for name, value in given.items()
            if not (value is None if name in _OBJECTS else is_null(value))
        }
        forms = [name for name in FORMS if name in values]
        if len(forms) != 1:
            found = " and ".join(forms) or "none"
            raise InputError(f"Give exactly one of {', '.join(FORMS)}; found {found}.")
        [name] = forms
        for other, form in FORMS.items():
            if other != name and form.companion in values:
                raise InputError(
                    f"{form.companion} belong to {other}. Give that, or leave them out."
                )
        sources = [field for field in values if field in REWARD_FIELDS]
        sources += values.keys() & {"gymnasium"}
        if len(sources) > 1:
            raise InputError(f"{sources[0]} and {sources[1]} both give rewards. Keep one of them.")
        if name == "gymnasium" and "initial" not in values:
            raise InputError(
                "initial is required with gymnasium, which has no start. Give a state, or "
                "env.unwrapped.initial_state_distrib."
            )
        return cls(name, values.pop(name), values.pop(FORMS[name].companion or "", None), **values)

    def read(self, limits: Limits, time_limit: float = math.inf) -> Table:
        """The table shares no memory with the description."""
        table = self._dynamics(limits, time_limit)
        terminal = read_terminal(table, self.terminal_states)
        idle = terminal & (not self.terminal_step)  # nothing acts there
        if not FORMS[self.form].is_sound:
            layout = (self.layout or "state_first") if FORMS[self.form].has_layout else None
            check_sums(table, idle, layout, self.discount is not None)
        if self.available is not None:
            table = _masked(table, self.available, limits)
        table = self._without_idle(table, idle)
        table, dust = _without_dust(table, self.zero_below)
        _check_size(table.probability.size, limits)
        table = self._rewarded(with_outcome_means(table), idle, limits)
        if self.initial is not None:
            start, start_dust = read_initial(table, self.initial, self.zero_below, idle)
            table = table._replace(start_state=start.nonzero()[0], start_mass=start[start != 0])
            dust += start_dust
        if dust:
            table = table.with_warning(
                f"Dropped {dust:,} {'probability' if dust == 1 else 'probabilities'} as rounding "
                "dust. Set zero_below to 0 to keep the positive ones."
            )
        if terminal.any():
            table = _ended_after(table, terminal) if self.terminal_step else _ended(table, terminal)
        if self.terminal_rewards is not None:
            table = with_terminal_rewards(table, self.terminal_rewards)
        return table if self.discount in (None, 1) else _discounted(table, self.discount)

    def _dynamics(self, limits: Limits, time_limit: float) -> Table:
        form, horizon, base = FORMS[self.form], self.horizon, int(self.index_base or 0)
        if horizon is not None:
            horizon = read_count(horizon, "horizon", limits.horizon)
        layout = self.layout or "state_first"
        reading = Reading(horizon, layout, base, self.companion, limits, time_limit)
        table, notes = form.read(self.dynamics, reading), read_notes(self.notes)
        table = table._replace(normalize=bool(self.normalize), index_base=base, warnings=notes)
        check_reading_time(table.state.size, table.probability.size, time_limit)
        table = with_labels(table, self.states, self.actions, form.may_grow, limits)
        if layout == "action_last" and self.index_base is None:  # the order of R and MATLAB
            listed = {"initial": self.initial, "terminal_states": self.terminal_states}
            require_index_base(listed, table.states)
        counted = self.states is not None and self.actions is not None
        if form.may_grow and self.index_base is None and not counted:
            return check_index_base(table)
        if form.has_layout and self.layout is None and table.states == table.actions > 1:
            return table.with_warning(
                "There are as many states as actions, so the shape does not tell the axes of "
                "transitions. They were read as [s][a][s']; set layout to say which they are."
            )
        return table

    def _without_idle(self, table: Table, idle: Bools) -> Table:
        if not idle.any():
            return table
        if self.rewards is None and self.sparse_rewards is None:
            state = table.by_outcome(table.state)
            for rewards, states in (table.outcome_reward, state), (table.reward, table.state):
                if rewards is not None:
                    paying = states[np.atleast_2d(rewards).any(axis=0)]
                    table = with_unpaid_warning(table, paying, idle)
        return table.with_outcomes(table.by_outcome(~idle[table.state]))

    def _rewarded(self, table: Table, idle: Bools, limits: Limits) -> Table:
        order = LAYOUTS[self.layout or "state_first"]
        value = aligned(
            self.rewards, "rewards", axes_of(table), *reward_forms(order, self.reward_axes)
        )
        rewards = None if value is None else read_tensor(value, "rewards")
        if order != "sat" and not (FORMS[self.form].has_layout or (rewards and rewards.shape[2:])):
            raise InputError(
                "layout only orders `transitions`, and rewards with an s' axis. Everything else "
                "has the state before the action. Reorder it if need be, and leave layout out."
            )
        if rewards:
            masked = self.available is not None
            return with_rewards(table, rewards, order, self.reward_axes, idle, masked)
        if self.sparse_rewards is not None:
            return with_sparse_rewards(table, self.sparse_rewards, self.reward_axes, idle, limits)
        return table


def _checked(name: str, value: Any) -> Any:
    """A field that needs no table to be checked; any other as it is."""
    if name in _NUMBERS:
        number, (accepts, wanted) = read_number(value, name), _NUMBERS[name]
        if not accepts(number):
            raise InputError(f"{name} is {quote(number)}, but must be {wanted}.")
        return number
    if name not in (*_CHOICES, *_SWITCHES):
        return value
    value = unboxed(value)
    if name in _SWITCHES and not isinstance(value, bool):
        raise InputError(f"{name} is {quote(value)}, but must be true or false.")
    if name in _CHOICES and not (isinstance(value, str) and value in _CHOICES[name]):
        raise InputError(unknown(name, value, _CHOICES[name]))
    return value


def _masked(table: Table, value: Any, limits: Limits) -> Table:
    mask = read_flags(aligned(value, "available", axes_of(table), "sa", "hsa"), "available")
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


def _without_dust(table: Table, zero_below: float | None) -> tuple[Table, int]:
    """Also refuses what is no probability, and counts the dust."""
    probability = table.probability
    dust = find_dust(table.first_outcome, probability, zero_below)
    good = np.isfinite(probability) & ((probability > 0) | dust)
    if not good.all():
        outcome = int(np.argmin(good))
        state = table.next_state[outcome]
        raise InputError(
            f"The transitions of {table.name_row(table.row_of(outcome))} give "
            f"{'the end of the episode' if state == ENDS else table.name_state(state)} the "
            f"probability {quote(probability[outcome])}. It must be from 0 to 1."
        )
    return table.with_outcomes(~dust), int(np.count_nonzero(probability[dust]))


def _check_size(transitions: int, limits: Limits) -> None:
    if transitions > limits.transitions:
        raise LimitError(
            f"The MDP needs {transitions:,} stored transition probabilities, but the limit is "
            f"{limits.transitions:,}. If they or `available` vary by stage, lower the horizon."
        )


def _ended(table: Table, terminal: Bools) -> Table:
    if terminal[table.start_state].all():
        raise InputError(
            "Every episode starts in one of terminal_states, so there is nothing to explore. Set "
            "initial (by default, the first state) to a state that is not terminal."
        )
    return table.with_terminal(terminal)


def _ended_after(table: Table, terminal: Bools) -> Table:
    """Every action of a terminal state ends the episode."""
    last = terminal[table.by_outcome(table.state)]
    entered = table.arrivals()
    return table._replace(next_state=np.where(last, ENDS, table.next_state), entered=entered)


def _discounted(table: Table, discount: float) -> Table:
    table = table._replace(discount=discount)
    faded = stage_weights(table)[:-1] < sys.float_info.min
    if not faded.any():
        return table
    return table.with_warning(
        f"From {table.name_stage(int(np.argmax(faded)))} on, the discounted rewards are too small "
        "for floating point, so all actions tie there. A shorter horizon has the same value."
    )
