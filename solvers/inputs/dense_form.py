"""Any MDP as dense arrays, on which plain backward induction gives its values."""

import math

import numpy as np

from phistar.solvers.errors import LimitError
from phistar.solvers.mdp.by_triple import dense_rewards
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.numerics.arrays import Floats


def dense_arrays(mdp: MDP, limits: Limits) -> tuple[Floats, Floats | None]:
    table = mdp.table
    staged = table.stage is not None
    shape = (table.horizon,) * staged + (table.states, table.actions, table.states)
    varies = table.rewards_vary
    cells = max(math.prod(shape), varies * table.horizon * table.states * table.actions)
    if cells > limits.transitions:
        raise LimitError(
            f"Dense arrays would hold {cells:,} numbers, but the limit is {limits.transitions:,}."
        )
    # A state that only ending outcomes enter can absorb them. Any other would play on.
    absorbing = np.zeros(table.states + 1, np.bool_)
    entered = table.arrivals()
    absorbing[entered[table.next_state == ENDS]] = True
    absorbing[np.append(table.state[mdp.table_row], ENDS)] = False
    if table.terminal is not None:
        absorbing[:-1] |= table.terminal
    kept = (table.next_state != ENDS) | absorbing[entered]
    keys = [
        table.by_outcome(key) for key in (table.stage, table.state, table.action) if key is not None
    ]
    transitions = np.zeros(shape)
    np.add.at(transitions, tuple(key[kept] for key in (*keys, entered)), table.shares()[kept])
    ended = np.flatnonzero(absorbing)
    transitions[..., ended, :, :] = 0
    transitions[..., ended, :, ended] = 1
    if table.reward is None:
        return transitions, None
    rewards = dense_rewards(mdp, table.horizon if staged or varies else 1)
    rewards[:, ended] = 0
    return transitions, rewards[0] if (rewards == rewards[0]).all() else rewards
