"""Any MDP as the sparse fields of a description, from which it is read back to the last bit."""

import math
from typing import Any

import numpy as np

from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Floats


def sparse_fields(table: Table) -> dict[str, Any]:
    """Probabilities go as they were given, so that the reader rescales them as before."""
    keys = [table.state, table.action]
    if table.stage is not None:
        keys.insert(0, table.stage)
    outcomes = np.column_stack([*map(table.by_outcome, keys), table.next_state, table.probability])
    # A row without outcomes is never live, but still makes its action available.
    empty = np.diff(table.first_outcome) == 0
    blanks = np.column_stack([key[empty] for key in keys] + [np.zeros((empty.sum(), 2))])
    blanks[:, -2] = ENDS
    fields = {
        "horizon": table.horizon,
        "states": table.state_names or table.states,
        "actions": table.action_names or table.actions,
        "sparse_transitions": np.concatenate([outcomes, blanks]),
        "normalize": table.normalize,
        "zero_below": 0,
        **_start_fields(table),
    }
    if table.reward is not None:
        reward = np.where(empty, 0.0, table.reward)
        *stage, row = index = np.nonzero(reward)
        rows = np.column_stack([*stage, *(key[row] for key in keys), reward[index]])
        # Rewards by stage must reach the last one, and no list may be empty.
        staged = rows.shape[1] == 4
        if not row.size or (staged and rows[-1, 0] < table.horizon - 1):
            rows = np.vstack([rows, [table.horizon - 1] * staged + [0, 0, 0]])
        fields["sparse_rewards"] = rows
    return fields


def _start_fields(table: Table) -> dict[str, Floats | list[int] | int]:
    if table.start_mass.tolist() == [1]:
        return {"initial": int(table.start_state[0])}
    initial = np.zeros(table.states)
    initial[table.start_state] = table.start_mass
    # Mass that was lost to terminal states goes back on a state that nothing enters or leaves.
    used = initial > 0
    used[table.next_state[table.next_state != ENDS]] = True
    used[table.by_outcome(table.state)] = True
    lost = 1 - math.fsum(table.start_mass)
    if lost <= 0 or used.all():
        return {"initial": initial}
    spare = int(np.argmin(used))
    initial[spare] = lost
    return {"initial": initial, "terminal_states": [spare]}
