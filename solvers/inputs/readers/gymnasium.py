"""Gymnasium's toy-text tables: `P[state][action]` lists (p, next state, reward, terminated)."""

from collections.abc import Callable, Mapping
from numbers import Integral
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.readers.rewards import LARGEST_REWARD, is_reward
from phistar.solvers.inputs.reading import Reading
from phistar.solvers.inputs.values import is_index, is_number, read_array
from phistar.solvers.inputs.words import brackets, quote
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Bools, Floats


def read_gymnasium(value: Any, reading: Reading) -> Table:
    horizon, limits, base = reading.horizon, reading.limits, reading.index_base
    by_state = _numbered(value, "gymnasium", limits.states, base)
    rows = []
    outcomes: list[Any] = []
    for state, by_action in by_state:
        name = f"gymnasium[{state + base}]"
        for action, listed in _numbered(by_action, name, limits.actions, base):
            if not (isinstance(listed, list | tuple) and all(map(_is_outcome, listed))):
                raise InputError(
                    f"{name}[{action + base}] must be a list of outcomes, each "
                    "[probability, next state, reward, terminated]."
                )
            rows.append((state, action, len(outcomes)))
            outcomes += listed
    if not outcomes:
        raise InputError("gymnasium has no outcomes. Pass env.unwrapped.P.")
    row_state, row_action, first = np.array(rows).T

    def place(outcome: int) -> str:
        row = np.searchsorted(first, outcome, side="right") - 1
        return "gymnasium" + brackets(
            [row_state[row] + base, row_action[row] + base, outcome - first[row]]
        )

    probability, next_state, reward, terminated = _columns(outcomes, place, limits, base)
    entered = next_state.astype(np.int64) - base
    shape = horizon, max(by_state[-1][0], int(entered.max())) + 1, int(row_action.max()) + 1
    listed = np.append(first, len(outcomes)), np.where(terminated, ENDS, entered), probability
    table = Table.of(shape, (row_state, row_action), listed)
    return table._replace(outcome_reward=reward.copy(), entered=entered)


def gymnasium_table(table: Table) -> dict[int, dict[int, list[Any]]]:
    """The reverse, for a stationary table. An ending that enters no state stays where it is."""
    entered = table.arrivals()
    rewards = table.outcome_reward
    if rewards is None:
        means = np.zeros(table.state.size) if table.reward is None else table.reward
        rewards = table.by_outcome(means)
    columns = (
        table.probability,
        np.where(entered == ENDS, table.by_outcome(table.state), entered),
        rewards,
        table.next_state == ENDS,
    )
    outcomes = list(zip(*(column.tolist() for column in columns), strict=True))
    by_state: dict[int, dict[int, list[Any]]] = {state: {} for state in range(table.states)}
    for row, (state, action) in enumerate(
        zip(table.state.tolist(), table.action.tolist(), strict=True)
    ):
        by_state[state][action] = outcomes[slice(*table.first_outcome[row : row + 2])]
    if table.terminal is not None:
        for state in np.flatnonzero(table.terminal).tolist():
            by_state[state] = {action: [(1.0, state, 0.0, True)] for action in range(table.actions)}
    return by_state


def _is_outcome(item: Any) -> bool:
    return isinstance(item, list | tuple) and len(item) == 4


def _numbered(value: Any, name: str, limit: int, base: int) -> list[tuple[int, Any]]:
    """The items of a list, or of a mapping from numbers or their JSON strings, in order."""
    if isinstance(value, list | tuple):
        return list(enumerate(value))
    if not isinstance(value, Mapping):
        raise InputError(
            f"{name} is {quote(value)}, but gymnasium must map states to actions to outcomes, as "
            "env.unwrapped.P does."
        )
    items = {}
    for key, item in value.items():
        digits = str(key) if isinstance(key, str | Integral) else ""
        if not (digits.isdecimal() and len(digits) < 19 and base <= int(digits) < limit + base):
            raise InputError(
                f"{name} has the key {quote(key)}, but keys must be whole numbers from {base} to "
                f"{limit - 1 + base:,}. Names go in `states` and `actions`."
            )
        if int(digits) - base in items:
            raise InputError(f"{name} has the key {int(digits)} twice. Keep one of them.")
        items[int(digits) - base] = item
    return sorted(items.items())


def _columns(
    outcomes: list[Any], place: Callable[[int], str], limits: Limits, base: int
) -> list[Floats]:
    last = limits.states - 1 + base
    rules: list[tuple[Callable[[Floats], Bools], str]] = [
        (np.isfinite, "a probability"),
        (lambda states: is_index(states, last + 1, base), f"a state, {base} to {last:,}"),
        (is_reward, f"a reward, at most {LARGEST_REWARD:g} in size"),
        (lambda flags: is_index(flags, 2), "true or false"),
    ]
    columns = []
    for field, (test, wanted) in enumerate(rules):
        items = [outcome[field] for outcome in outcomes]
        flags = field == len(rules) - 1
        misfits = {kind for kind in set(map(type, items)) if not is_number(kind, flags)}
        numbers = [np.nan if type(x) in misfits else x for x in items] if misfits else items
        columns.append(read_array(numbers, "gymnasium", flags=flags))
        good = test(columns[-1])
        if not good.all():
            i = int(np.argmin(good))
            raise InputError(f"{place(i)}[{field}] is {quote(items[i])}, but must be {wanted}.")
    return columns
