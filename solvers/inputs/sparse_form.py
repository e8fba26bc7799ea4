"""Any MDP as the sparse fields of a description, from which it is read back to the last bit."""

from typing import Any

import numpy as np

from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Floats, Ints


def sparse_fields(table: Table) -> dict[str, Any]:
    """Probabilities and rewards go as they were given, so that the reader treats them as before."""
    base = table.index_base
    keys = [key + base for key in (table.stage, table.state, table.action) if key is not None]
    following = table.final_states()
    following = np.where(following == ENDS, ENDS, following + base)
    outcomes = np.column_stack([*map(table.by_outcome, keys), following, table.probability])
    # A row without outcomes is never live, but still makes its action available.
    empty = np.diff(table.first_outcome) == 0
    blanks = np.column_stack([key[empty] for key in keys] + [np.zeros((empty.sum(), 2))])
    blanks[:, -2] = ENDS
    terminal = None if table.terminal is None else np.flatnonzero(table.terminal)
    fields: dict[str, Any] = {
        "horizon": table.horizon,
        "states": table.state_names or table.states,
        "actions": table.action_names or table.actions,
        "index_base": base,
        "sparse_transitions": np.concatenate([outcomes, blanks]),
        "normalize": table.normalize,
        "zero_below": 0,
        "discount": table.discount,
        "initial": _initial(table),
        "terminal_states": None if terminal is None else terminal + base,
        "terminal_rewards": table.terminal_reward,
        "notes": table.warnings or None,
    }
    if (paid := table.outcome_reward) is not None:
        fields["outcome_rewards"] = np.append(paid, np.zeros((*paid.shape[:-1], len(blanks))), -1)
    elif table.reward is not None:
        fields["sparse_rewards"] = _reward_rows(table, np.where(empty, 0.0, table.reward), keys)
        fields["reward_axes"] = "stage_state_action"
    return {name: value for name, value in fields.items() if value is not None}


def _reward_rows(table: Table, reward: Floats, keys: list[Ints]) -> Floats:
    base, last = table.index_base, table.horizon - 1 + table.index_base
    *stage, row = index = np.nonzero(reward)
    rows = np.column_stack([*(h + base for h in stage), *(key[row] for key in keys), reward[index]])
    # Rewards by stage must reach the last one, and no list may be empty.
    staged = rows.shape[1] == 4
    if not row.size or (staged and rows[-1, 0] < last):
        return np.vstack([rows, [last] * staged + [base, base, 0]])
    return rows


def _initial(table: Table) -> Floats | int:
    if table.start_mass.size == 1 and not table.start_lost:
        return int(table.start_state[0]) + table.index_base
    return table.start_distribution()
