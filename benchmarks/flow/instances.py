"""The MDPs of the flow benchmark, as the arrays that a user would hand over."""

import gymnasium
import numpy as np

from phistar import MDP
from phistar.solvers.inputs.sparse_form import sparse_fields

TARGETS = ("uniform", "proportional", "random")


def _rows(mdp):
    fields = sparse_fields(mdp.table)
    fields.pop("sparse_rewards", None)
    return fields


def catalogued(name, horizon, **parameters):
    return _rows(MDP.from_catalog(name, parameters, horizon=horizon))


def taxi(horizon, rainy):
    return _rows(MDP.from_gymnasium(gymnasium.make("Taxi-v4", is_rainy=rainy), horizon=horizon))


def dense(states, actions, horizon, seed):
    rng = np.random.default_rng(seed)
    return {"transitions": rng.dirichlet(np.ones(states), (states, actions)), "horizon": horizon}


def staged(states, actions, horizon, seed, branching=5):
    rng = np.random.default_rng(seed)
    shape = (horizon, states, actions, branching)
    successors = rng.random((*shape[:3], states)).argsort(axis=-1)[..., :branching]
    columns = *np.indices(shape)[:3], successors, rng.dirichlet(np.ones(branching), shape[:3])
    return {"sparse_transitions": np.stack(columns, axis=-1).reshape(-1, 5), "horizon": horizon}


def instances(scale=1.0, seed=0):
    """(label, whether it is the small size, maker). `scale` stretches sizes and horizons."""

    def n(size):
        return round(size * scale)

    def family(label, make, *sizes):
        for large, size in enumerate(sizes):
            yield label.format(*size), not large, lambda size=size: make(*size)

    yield from family(
        "chain L={} H={}",
        lambda length, h: catalogued("double_chain", h, length=length),
        (n(31), n(40)),
        (n(101), n(150)),
    )
    yield from family(
        "RiverSwim S={} H={}",
        lambda states, h: catalogued("river_swim", h, states=states),
        (n(12), n(60)),
        (n(60), n(150)),
    )
    yield from family(
        "FrozenLake {} H={}",
        lambda size, h: catalogued("frozen_lake", h, map=size),
        ("4x4", n(100)),
        ("8x8", n(100)),
    )
    for name, slip in ("slippery", 0.2), ("deterministic", 0):
        yield from family(
            name + " grid {0}x{0} H={1}",
            lambda size, h, slip=slip: catalogued("gridworld", h, size=size, slip=slip),
            (n(10), n(30)),
            (n(20), n(50)),
        )
    yield from family(
        "tree A={} H={}",
        lambda actions, h: catalogued("tree", h, depth=h, actions=actions),
        (3, n(7)),
        (2, n(14)),
    )
    yield from family(
        "Garnet S={} A={} H={}",
        lambda s, a, h: catalogued("garnet", h, states=s, actions=a, branching=5, seed=seed),
        (n(50), 4, n(30)),
        (n(200), 5, n(30)),
    )
    for name, make in ("dense", dense), ("stage-dependent", staged):
        yield from family(
            name + " S={} A={} H={}",
            lambda *size, make=make: make(*size, seed),
            (n(30), 4, n(20)),
            (n(100), 5, n(30)),
        )
    for name, rainy in ("dry", False), ("rainy", True):
        yield from family(
            f"Taxi {name} H={{}}", lambda h, rainy=rainy: taxi(h, rainy), (n(20),), (n(50),)
        )


def target_of(mdp, name, seed):
    """The target as a request gives it, and its visits by live triple."""
    if name == "uniform":
        return name, np.ones(mdp.live_triples)
    if name == "proportional":
        return name, mdp.reachability.values[mdp.triple_node]
    visits = np.random.default_rng(seed).random(mdp.live_triples)
    cells = np.zeros((mdp.horizon, mdp.states, mdp.actions))
    cells[mdp.triple_stage, mdp.triple_state, mdp.triple_action] = visits
    return cells, visits
