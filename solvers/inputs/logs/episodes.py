"""From a log's columns to its episodes, each checked, or refused with its step and the cause."""

from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.files.cell_text import FLAGS
from phistar.solvers.inputs.logs.columns import LogColumns, mapped, numbers
from phistar.solvers.inputs.logs.labels import MISSING, Labels
from phistar.solvers.inputs.words import quote
from phistar.solvers.mdp.table import run_starts
from phistar.solvers.numerics.arrays import Bools, Floats, Ints, lengths

_SINGLE = 2e-7  # the relative rounding of a reward that was kept in single precision


class Log(NamedTuple):
    """Steps, in the order of their episodes' numbers."""

    first: Ints  # by episode, and one more
    batch: Floats  # by episode
    stage: Any
    state: Any
    action: Any
    reward: Floats
    next_state: Any  # S after an ending or the last stage, and S + 1 where it was not recorded
    place: Callable[[int], str]  # a step's episode and number, as the log has them

    def refuse(self, wrong: Bools, cause: Callable[[int], str]) -> None:
        _refuse(self.place, wrong, cause)


def read_episodes(
    columns: LogColumns,
    states: Labels,
    actions: Labels,
    horizon: int,
    reward_range: tuple[float, float] | None,
) -> Log:
    """Without a range, the rewards are not read."""
    steps = _Steps(columns, horizon)
    state, action = steps.labels("state", states), steps.labels("action", actions)
    steps.require("state", state >= 0, states.rule())
    ended = steps.flag("terminated")
    if "terminated" not in columns:
        ended = steps.flag("done") & ~steps.flag("truncated")
    arrival = np.append(state[1:], np.int32(MISSING))
    arrival[steps.last] = MISSING
    # RLDS gives an episode's last observation a row of its own.
    closing = steps.last & (steps.stage > 0) & (steps.flag("is_last") | (action == MISSING))
    last = (steps.last & ~closing) | np.append(closing[1:], False)
    ended[:-1] |= (ended & closing)[1:]
    steps.require("action", (action >= 0) | closing, actions.rule())
    steps.refuse(
        (ended | steps.flag("truncated") | steps.flag("done")) & ~last & ~closing,
        lambda _: (
            "it ends, but has more steps. Give each episode its own number, and leave out "
            "the step in which an environment only resets"
        ),
    )
    steps.refuse(
        (steps.stage >= horizon) & ~closing,
        lambda _: f"it is longer than the horizon, {horizon:,}. Raise that, or cut each episode",
    )
    if "next_state" in columns:
        stated = steps.labels("next_state", states)
        matters = ~ended & ~closing & (steps.stage < horizon - 1) & (stated != MISSING)
        steps.require("next_state", ~matters | (stated >= 0), states.rule())
        steps.refuse(
            matters & ~steps.last & (stated != arrival),
            lambda i: (
                f"the chain of states is broken. It leads to {states.name(stated[i])}, but "
                f"the next step is in {states.name(arrival[i])}"
            ),
        )
        arrival = np.where(steps.last, stated, arrival)
    early = last & (steps.stage < horizon - 1)
    if not columns.keys() & {"terminated", "done"}:
        steps.refuse(
            early & ~steps.flag("truncated"),
            lambda _: (
                f"it stops before the horizon, {horizon:,}. Add a column `terminated`, "
                "which tells an ending from an episode that was cut short"
            ),
        )
    elif not columns.keys() & {"terminated", "truncated"}:
        _refuse_time_limit(steps, early & ended, state, arrival)
    reward = np.zeros(state.size) if reward_range is None else steps.rewards(reward_range, closing)
    _refuse_reset_steps(steps, ended & last, state, arrival, reward)
    cut = early & steps.last & ~ended & (arrival >= 0)
    if _could_be_starts(arrival[cut], state[steps.first[:-1]], states.count):
        arrival[cut] = MISSING  # an automatic reset may have put the next episode's start there
    arrival[arrival < 0] = states.count + 1
    arrival[ended | (last & ~early)] = states.count
    first = steps.first - np.append(0, closing[steps.last].cumsum())
    stage, state, action, reward, arrival = (
        column[~closing] for column in (steps.stage, state, action, reward, arrival)
    )
    place = partial(_place, steps.names, first, steps.base)
    return Log(first, steps.batches(), stage, state, action, reward, arrival, place)


class _Steps:
    """The rows, sorted by episode and step."""

    def __init__(self, columns: LogColumns, horizon: int) -> None:
        self._columns, size = columns, len(columns["state"])
        self._order: Any = slice(None)
        self.place: Callable[[int], str] = lambda i: f"Row {i + 1:,} of the log"
        step = numbers(columns["step"]) if "step" in columns else None
        if step is not None:
            self.require("step", step == np.floor(step), "but must be a whole number")
        episode = self._episodes(step, horizon)
        keys = [key for key in (step, episode) if key is not None]
        falls = np.zeros(size - 1, np.bool_) if step is None else step[1:] < step[:-1]
        if np.any((episode[1:] < episode[:-1]) | (falls & (episode[1:] == episode[:-1]))):
            self._order = np.lexsort(keys).astype(np.int32)
        self.first = run_starts(episode[self._order])
        self.stage = (np.arange(size) - self.first[:-1].repeat(lengths(self.first))).astype("i4")
        self.last = np.append(self.stage[1:] == 0, True)
        base = int(step is not None and step.min() == 1)
        first, names = self.first, self._columns.get("episode")
        rows = first[:-1] if isinstance(self._order, slice) else self._order[first[:-1]]
        self.names = pa.array(np.arange(rows.size)) if names is None else names.take(rows)
        self.base, self.place = base, partial(_place, self.names, first, base)
        if step is not None:
            self.require(
                "step",
                step[self._order] == self.stage + base,
                "so one is missing or repeated. Steps count from 0 or from 1 in each episode",
            )

    def _episodes(self, step: Floats | None, horizon: int) -> Any:
        """A key by row, in whose order the episodes were played."""
        if (column := self._columns.get("episode")) is None:
            if step is not None:
                return np.cumsum(step == step.min())
            if "is_last" in self._columns:
                ends = self.flag("is_last")
            elif self._columns.keys() & {"terminated", "truncated", "done"} or horizon == 1:
                ends = self.flag("terminated") | self.flag("truncated") | self.flag("done")
            else:
                raise InputError("The log needs a column `episode`, or flags that end episodes.")
            return np.append(0, np.cumsum(ends[:-1] | (horizon == 1 and not ends.any())))
        self.require("episode", ~np.asarray(pc.is_null(column, nan_is_null=True)), "but is needed")
        if pa.types.is_primitive(column.type) or pa.types.is_decimal(column.type):
            return np.asarray(column)
        distinct = pc.unique(column)
        order = np.arange(len(distinct))  # of first appearance, unless like ep1, ep2, ..., ep10
        parts = pc.extract_regex(distinct.cast(pa.string()), r"^(?P<a>\D*)(?P<n>\d{1,18})$")
        if not parts.null_count and len(pc.unique(parts.field("a"))) == 1:
            order = np.asarray(parts.field("n").cast(pa.int64())).argsort(kind="stable").argsort()
        return order[np.asarray(pc.index_in(column, distinct))]

    def _entry(self, role: str, i: int) -> str:
        row = i if isinstance(self._order, slice) else self._order[i]
        return quote(self._columns[role][row].as_py())

    def refuse(self, wrong: Bools, cause: Callable[[int], str]) -> None:
        _refuse(self.place, wrong, cause)

    def require(self, role: str, good: Bools, rule: str) -> None:
        self.refuse(~good, lambda i: f"the {role} is {self._entry(role, i)}, {rule}")

    def labels(self, role: str, labels: Labels) -> Any:
        return mapped(self._columns[role], labels.position)[self._order]

    def flag(self, role: str) -> Bools:
        if role not in self._columns:
            return np.zeros(len(self._columns["state"]), np.bool_)
        flags = mapped(self._columns[role], lambda x: FLAGS.get(str(x).strip().lower(), -1))
        self.require(role, flags[self._order] >= 0, "but must be true, false, 0 or 1")
        return np.asarray(flags[self._order] == 1)

    def rewards(self, ends: tuple[float, float], ignored: Bools) -> Floats:
        if "reward" not in self._columns:
            raise InputError("The log has no rewards. Give `rewards` in place of reward_range.")
        reward, (low, high) = numbers(self._columns["reward"])[self._order], ends
        inside = (reward >= low - _SINGLE * abs(low)) & (reward <= high + _SINGLE * abs(high))
        self.require("reward", inside | ignored, f"outside reward_range, [{low:g}, {high:g}]")
        return np.asarray(reward.clip(low, high))

    def batches(self) -> Floats:
        if "batch" not in self._columns:
            return np.zeros(self.first.size - 1)
        batch = numbers(self._columns["batch"])[self._order]
        rising = batch >= np.append(batch[0], batch[:-1])
        self.require("batch", rising, "but must be a number that never falls from one episode on")
        return np.asarray(batch[self.first[:-1]])


def _place(names: Any, first: Ints, base: int, step: int) -> str:
    episode = int(np.searchsorted(first, step, "right")) - 1
    return f"Episode {quote(names[episode].as_py())}, step {step - first[episode] + base}"


def _refuse(place: Callable[[int], str], wrong: Bools, cause: Callable[[int], str]) -> None:
    if wrong.any():
        step = int(wrong.argmax())
        raise InputError(f"{place(step)}: {cause(step)}.")


def _could_be_starts(arrivals: Any, starts: Any, states: int) -> bool:
    """By a likelihood ratio, which draws from the start distribution fail under once in 1,000."""
    seen, begun = (np.bincount(drawn, minlength=states) for drawn in (arrivals, starts))
    expected = np.maximum(begun, 0.5)[seen > 0] * arrivals.size / starts.size
    nats = seen[seen > 0] @ np.log(seen[seen > 0] / expected)
    return bool(nats < 2 * np.count_nonzero(begun) + 6)


def _refuse_time_limit(steps: _Steps, done: Bools, state: Any, arrival: Any) -> None:
    """Episodes that pile up at the greatest length, where others go on, met a time limit."""
    longest = steps.stage[done].max(initial=0)
    goes_on = np.where(
        arrival[done] >= 0, np.isin(arrival[done], state), np.isin(state[done], state[~steps.last])
    )
    at_end, before = (goes_on[steps.stage[done] == longest - back].sum() for back in (0, 1))
    if steps.stage.max() <= longest + 1 and at_end > 2 * before + 4:
        steps.refuse(
            done & (steps.stage == longest),
            lambda _: (
                f"`done` may be a time limit of {longest + 1} steps, which is no ending. Set "
                "horizon to that, or give the columns `terminated` and `truncated`"
            ),
        )


def _refuse_reset_steps(
    steps: _Steps, ended: Bools, state: Any, arrival: Any, reward: Floats
) -> None:
    """Gymnasium's vector environments spend a step on going from a final state to a new start."""
    begins = steps.stage == 0
    final, later = np.unique(arrival[ended]), np.unique(state[~begins])
    resets = begins & np.isin(state, final)
    true_starts_recur = np.isin(state[begins & ~resets], later).any()
    if true_starts_recur and not (np.isin(final, later).any() or reward[resets].any()):
        steps.refuse(
            resets & ~steps.last,
            lambda _: (
                "it begins where episodes end, so this step looks like an automatic reset. "
                "Leave out the step that follows each ending"
            ),
        )
