"""What a learner is told before its first episode: the only way from the MDP into its memory.

Every learner is told the declared states and actions, where each action is available, the start
distribution, and whether episodes can end early. It is not told which states can be reached.
"""

from typing import NamedTuple

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.learners.loop import TRACED
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import CELL, EDGE, HUGE, NODE, NONE, ROW, STATE, STEP, Records
from phistar.solvers.learners.settings import BONUS_SCALE, CLIP, LearnerSettings
from phistar.solvers.learners.world import World
from phistar.solvers.mdp.by_triple import dense_rewards
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats

MAX_CELLS = 3_000_000
MAX_EDGES = 15_000_000


def check_size(mdp: MDP, copies: int) -> None:
    """Refuse an MDP too large for a run that holds `copies` of its transitions."""
    cells = mdp.horizon * mdp.states * mdp.actions
    if cells > MAX_CELLS:
        raise LimitError(
            "A learner keeps numbers for every declared (stage, state, action), reachable or not. "
            f"This MDP has {cells:,}, and the limit is {MAX_CELLS:,}. Lower the horizon."
        )
    edges = mdp.table.next_state.size * copies
    if edges > MAX_EDGES:
        raise LimitError(
            f"A run would hold up to {edges:,} transitions (stage, state, action, next "
            f"state), and the limit is {MAX_EDGES:,}. Lower the horizon."
        )


def check_pooling(mdp: MDP) -> None:
    if mdp.table.stage is not None:
        raise InputError(
            "pooled_counts needs the same transitions and available actions at every stage, but "
            "this MDP gives them stage by stage. Leave pooled_counts out."
        )


def blank_learner(mdp: MDP, world: World, settings: LearnerSettings, layers: int) -> Learner:
    """A learner with no data, and room to count transitions in `layers` layers."""
    horizon, states, actions, table = mdp.horizon, mdp.states, mdp.actions, mdp.table
    cells = np.zeros((horizon, states, actions), CELL)
    cells["available"] = world.row != NONE
    nodes = np.zeros((horizon + 1, states + 2), NODE)
    nodes["possible"][:horizon, :states] = cells["available"].any(axis=2)
    nodes["possible"][horizon, :states] = True
    nodes["possible"][:, states] = mdp.can_end_early
    # The true supports only size the storage: a row is never read past the edges it has seen.
    room = np.append(np.diff(world.first_outcome), 0)[world.row[:layers]]  # 0 for NONE
    rows = np.zeros(room.shape, ROW)
    rows["first"] = rows["last"] = room.cumsum().reshape(room.shape) - room
    registers = np.zeros(1, STATE)
    registers["clip"], registers["scale"] = settings[CLIP], settings[BONUS_SCALE]
    registers["statistic"] = HUGE
    path = np.zeros(horizon, STEP)
    path["state"] = NONE
    return Learner(
        cells=cells,
        nodes=nodes,
        layer=np.arange(horizon) * (layers > 1),
        rows=rows,
        edges=np.zeros(room.sum(), EDGE),
        first_into=np.full((layers, states + 1), NONE),
        start=np.append(np.bincount(table.start_state, table.start_mass, states), table.start_lost),
        path=path,
        worklists=np.zeros((2, states), np.int64),
        trace=np.zeros(TRACED.size),
        registers=registers,
    )


class UnitRewards(NamedTuple):
    """Rescaled to [0, 1]."""

    means: Floats  # [h][s][a]
    ending: float  # what an episode that has ended earns a stage


def unit_rewards(mdp: MDP) -> UnitRewards:
    rewards, scale = dense_rewards(mdp), mdp.reward_scale
    if mdp.rewards is None:
        return UnitRewards(rewards, 0.0)
    # The least shift that fits the live rewards in. Others are only clipped, as in σ_r.
    shift = min(max(0.0, float(mdp.rewards.max()) - scale), float(mdp.rewards.min()))
    unit = np.clip(np.nan_to_num((rewards - shift) / scale), 0, 1)
    return UnitRewards(unit, min(max(-shift / scale, 0.0), 1.0))


def tell_by_triple(cells: Records, field: str, mdp: MDP, values: Floats | bool) -> None:
    cells[field] = 0
    cells[field][mdp.triple_stage, mdp.triple_state, mdp.triple_action] = values


def tell_live(learner: Learner, mdp: MDP) -> None:
    """Only the live triples are available."""
    tell_by_triple(learner.cells, "available", mdp, True)
    learner.nodes["possible"][:-1, :-2] = learner.cells["available"].any(axis=2)


def tell_transitions(learner: Learner, mdp: MDP, world: World) -> None:
    """Fill the edges with the true probabilities. A stationary MDP must have one layer."""
    tell_live(learner, mdp)
    rows, edges = learner.rows, learner.edges
    layer, state, action = listed = np.nonzero(world.row[: len(rows)] != NONE)
    first = world.first_outcome[world.row[listed]]
    seen = world.first_outcome[world.row[listed] + 1] - first
    rows["last"][listed], rows["count"], rows["share"] = first + seen, 1, 1
    edges["count"] = mdp.table.shares()
    edges["successor"] = world.successor[: edges.size]
    edges["state"], edges["action"] = np.repeat(state, seen), np.repeat(action, seen)
    into = np.repeat(layer, seen) * learner.first_into.shape[1] + edges["successor"]
    order = np.argsort(into, kind="stable")
    is_head = np.diff(into[order], prepend=NONE) != 0
    edges["next_into"][order] = np.where(np.roll(is_head, -1), NONE, np.roll(order, -1))
    learner.first_into.flat[into[order[is_head]]] = order[is_head]
