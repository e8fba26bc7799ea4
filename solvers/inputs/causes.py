"""Mistakes that would pass for another MDP, or that `normalize` would hide."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.reading import LAYOUTS
from phistar.solvers.inputs.values import flat_items, is_number
from phistar.solvers.inputs.words import axis_names
from phistar.solvers.mdp.table import ENDS, ROW_SUM_SLACK, Table
from phistar.solvers.numerics.arrays import Bools, Floats
from phistar.solvers.numerics.columns import run_totals

TYPED_SLACK = 0.02  # how far from 1 a row of probabilities typed to two digits may sum
_PENALTY_RATIO = 1000  # a loss this many times the other rewards looks like a forbidden action


def check_index_base(table: Table) -> Table:
    """For dynamics that are listed by index, where the caller gave no base."""
    no_state = table.state.min() > 0 and not (table.next_state == 0).any()
    no_action = table.action.min() > 0
    if no_state and no_action:
        raise InputError(
            "Neither state 0 nor action 0 appears in the dynamics. If indices start at 1, set "
            "index_base to 1. If those two are only unused, set it to 0."
        )
    if not (no_state or no_action):
        return table
    what = "state" if no_state else "action"
    return table.with_warning(
        f"No transition has {what} 0, but it counts among the {what}s. If they are numbered from "
        "1, number all indices so and set index_base to 1."
    )


def require_index_base(fields: Mapping[str, Any], states: int) -> None:
    """R and MATLAB count from 1, but Python writes the same arrays. Only a 0 settles it."""
    items = {name: flat_items(value) for name, value in fields.items()}
    numbers = {
        name: [item for item in listed if is_number(type(item), False)]
        for name, listed in items.items()
        if name == "next_state" or len(listed) != states  # else it has an entry for each state
    }
    if any(numbers.values()) and not any(0 in listed for listed in numbers.values()):
        raise InputError(
            f"{' and '.join(filter(numbers.get, numbers))} may count states from 1, as R and "
            "MATLAB do, or from 0. Say which with index_base, or --index-base."
        )


def check_sums(table: Table, terminal: Bools, layout: str | None, discounted: bool) -> None:
    """Names a cause that puts all rows off. `layout` is None where the form has no axes."""
    sums = run_totals(table.first_outcome, table.probability)
    errors = abs(sums - 1)
    if errors.max() <= ROW_SUM_SLACK:
        return
    used = np.isfinite(sums) & (sums > 0) & ~terminal[table.state]
    if (off := errors[used].max(initial=0)) <= ROW_SUM_SLACK:
        return
    # A discount is often left off the rows that absorb.
    staying = table.next_state == table.by_outcome(table.state)
    used &= run_totals(table.first_outcome, np.where(staying, table.probability, 0.0)) != 1
    common = common_sum(sums[used])
    slack = max(ROW_SUM_SLACK, min(off / 20, TYPED_SLACK))
    for swapped in ("s", "a") if layout and table.states == table.actions else "s":
        across = _sums_over(table, swapped, terminal)
        if across.size and np.abs(across - 1).max() <= slack:
            raise InputError(_transposed(swapped, layout, 1))
        if not common and across.size > 1 and (other := common_sum(across)):
            raise InputError(_transposed(swapped, layout, other))
    if common and common < 1 and not discounted and not _typed_short(table, used, 1 - common):
        raise InputError(
            f"Every row of the transitions sums to {common:.6g}, as if multiplied by a discount. "
            f"If so, set discount to {common:.6g} and normalize to true. If the missing mass ends "
            "the episode, send it to one of terminal_states. Only to rescale, set discount to 1."
        )


def common_sum(sums: Floats) -> float | None:
    """What these all are, up to typed digits, if that is clearly not 1."""
    if not sums.size:
        return None
    middle = float(np.median(sums))
    spread = np.abs(sums - middle).max()
    return middle if spread <= min(abs(1 - middle) / 4, TYPED_SLACK * middle) else None


def with_penalty_warning(table: Table, rewards: Floats) -> Table:
    """`rewards` are those of the live rows."""
    lowest = rewards.min()
    rest = rewards[rewards > lowest / 100]
    if rest.size == 0 or -lowest < _PENALTY_RATIO * max(1.0, np.abs(rest).max()):
        return table
    return table.with_warning(
        f"The reward {lowest:g} sets the reward scale by itself, and the best-policy quantities "
        "grow with its square. If it stands for a forbidden action, mark that in `available`."
    )


def _sums_over(table: Table, axis: str, terminal: Bools) -> Floats:
    """Of the rows with this axis and s' swapped. Empty, if that would be no table."""
    if (table.next_state == ENDS).any():
        return np.empty(0)
    state = table.by_outcome(table.state)
    keys = (
        (table.next_state, table.by_outcome(table.action))
        if axis == "s"
        else (state, table.next_state)
    )
    acting = terminal.copy()
    acting[keys[0]] = True
    group = keys[0] * table.actions + keys[1]
    if table.stage is not None:
        group += table.by_outcome(table.stage) * (table.states * table.actions)
    sums = np.bincount(np.unique(group, return_inverse=True)[1], table.probability)
    return np.asarray(sums[(sums != 0) & acting[state].all()], np.float64)


def _transposed(swapped: str, layout: str | None, total: float) -> str:
    found = f"The transitions sum to {total:.6g} over {swapped}, and not over s'"
    if layout is None:
        return f"{found}, so those two columns are swapped. Put the next state second."
    axes = LAYOUTS[layout].translate(str.maketrans(f"{swapped}t", f"t{swapped}"))
    named = [name for name in LAYOUTS if LAYOUTS[name] == axes]
    remedy = f'Set layout to "{named[0]}"' if named else f"Swap the axes {swapped} and s'"
    return f"{found}, so the array is {axis_names(axes)}. {remedy}."


def _typed_short(table: Table, used: Bools, missing: float) -> bool:
    """Whether rounding to the digits shown, as in 0.333, can account for the missing mass."""
    probability = table.probability[table.by_outcome(used)]
    shown = (
        digits for digits in range(1, 7) if (np.round(probability, digits) == probability).all()
    )
    fewest = np.diff(table.first_outcome)[used].min()
    return bool(missing < 0.51 * fewest * 10.0 ** -next(shown, 7))
