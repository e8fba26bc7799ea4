"""The MDPs that proofs construct."""

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.catalog.entry import AL_MARJANI, Builder, family
from phistar.solvers.inputs.catalog.parameters import SEED, Parameter, count
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Ints


def _tree_size(actions: int, depth: int) -> int:
    return sum(actions**level for level in range(depth))


def _children(nodes: int, actions: int) -> Ints:
    """`[node][a]` in a tree that is numbered level by level."""
    return np.arange(1, nodes * actions + 1).reshape(nodes, actions)


@family(
    "A deterministic tree, in which each action leads to a child of its own and the last one pays "
    "a random reward. Covering it takes one episode for each path.",
    f"{AL_MARJANI}, section 2, after Tirinzoni, Al-Marjani and Kaufmann, NeurIPS 2022",
    horizon=lambda given: int(given["depth"]),
    depth=Parameter("integer", 4, "number of decisions", 1, 30),
    actions=count(3, "children of each node", 2),
    seed=SEED,
)
def tree(builder: Builder, depth: int, actions: int, seed: int) -> Table:
    states = _tree_size(actions, depth)
    builder.check_size(states, actions, 1)
    child = _children(states, actions)
    last = child >= states
    reward = np.random.default_rng(seed).random(child.shape) * last
    return builder.table(np.where(last, ENDS, child)[..., None], 1, reward)


@family(
    "The first action pays gap and enters a part with log₂ S states and log₂ A actions; the second "
    "enters the large, unrewarded rest. MOCA explores all of that, and PRINCIPLE rules it out.",
    f"{AL_MARJANI}, Lemma 50",
    horizon=lambda _: 8,
    states=count(64, "number of states, S", 4),
    actions=count(4, "number of actions, A", 2),
    gap=Parameter("number", 1, "reward of the first action, Δ", 0, 1),
)
def moca_vs_principle(builder: Builder, states: int, actions: int, gap: float) -> Table:
    builder.check_size(states, actions, 1)
    few_states, few_actions = (states - 1).bit_length(), (actions - 1).bit_length()
    first_large = 1 + few_states
    many_states = states - first_large
    next_state = np.zeros((states, actions), np.int64)
    available = np.zeros((states, actions), np.bool_)
    next_state[0, :2] = 1, first_large
    next_state[1:first_large, :few_actions] = 1 + _children(few_states, few_actions) % few_states
    next_state[first_large:] = first_large + _children(many_states, actions) % many_states
    available[next_state > 0] = True
    reward = np.zeros((states, actions))
    reward[0, 0] = gap
    return builder.table(next_state[..., None], 1, reward, available=available)


@family(
    "Wait, descend a tree, and fall from a leaf into a good or a bad state, each with probability "
    "1/2. One action, in one leaf, at one stage, is slightly better.",
    "Domingues, Ménard, Kaufmann and Valko, Episodic Reinforcement Learning in Finite MDPs: "
    "Minimax Lower Bounds Revisited, ALT 2021, section 3.1",
    horizon=lambda given: 3 * max(int(given["depth"]), given["wait"] or 0),
    depth=Parameter("integer", 3, "levels of the tree, d", 2, 30),
    actions=count(2, "number of actions, A", 2),
    advantage=Parameter("number", 0.1, "what the better action adds to 1/2, ε′", 0, 0.5),
    wait=count(None, "most stages in the waiting state; a third of the horizon if unset"),
    stage=count(None, "stage of the better action; the latest possible if unset", 0),
    leaf=count(0, "leaf of the better action", 0),
    action=count(0, "the better action", 0),
)
def minimax_hard(
    builder: Builder,
    depth: int,
    actions: int,
    advantage: float,
    wait: int | None,
    stage: int | None,
    leaf: int,
    action: int,
) -> Table:
    horizon, nodes, leaves = builder.horizon, _tree_size(actions, depth), actions ** (depth - 1)
    builder.check_size(nodes + 3, actions, 2, layers=horizon)
    wait = wait or max(1, horizon // 3)
    first_paid = wait + depth
    if horizon <= first_paid:
        raise InputError(
            f"minimax_hard pays from stage wait + depth = {first_paid} on, so its horizon must be "
            f"at least {first_paid + 1}, not {horizon}."
        )
    stage = first_paid - 1 if stage is None else stage
    for name, value, low, high in (
        ("stage", stage, depth, first_paid - 1),
        ("leaf", leaf, 0, leaves - 1),
        ("action", action, 0, actions - 1),
    ):
        if not low <= value <= high:
            raise InputError(f"Here minimax_hard's {name} must be {low} to {high}, not {value}.")

    waiting, root, first_leaf, good, bad = 0, 1, 1 + nodes - leaves, nodes + 1, nodes + 2
    next_state = np.empty((horizon, nodes + 3, actions, 2), np.int64)
    next_state[:, waiting] = root
    next_state[: wait - 1, waiting, 0] = waiting
    next_state[:, root:first_leaf] = root + _children(nodes - leaves, actions)[..., None]
    next_state[:, first_leaf:good] = good, bad
    next_state[:, good], next_state[:, bad] = good, bad
    probability = np.full(next_state.shape, 0.5)
    probability[stage, first_leaf + leaf, action] = 0.5 + advantage, 0.5 - advantage
    reward = np.zeros(next_state.shape[:-1])
    reward[first_paid:, good] = 1
    return builder.table(next_state, probability, reward)
