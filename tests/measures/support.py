"""MDPs and checks that the tests of the quantities share."""

from dataclasses import replace

import numpy as np

from phistar import MDP
from phistar.solvers.inputs.catalog import catalog_table
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.registry import QUANTITIES
from tests.support.random_mdps import random_mdp

BRACKETED = [
    name for name, q in QUANTITIES.items() if q.default and not (q.searched or q.estimated)
]
SHAPES = (3, 2, 3), (2, 3, 3), (3, 2, 4), (4, 2, 2), (2, 2, 4)


def tiny_mdp(seed, **options):
    """Beside what `random_mdp` varies: coarse rewards, which tie, and rewards outside [0, 1]."""
    states, actions, horizon = SHAPES[seed % len(SHAPES)]
    dense = random_mdp(seed, states=states, actions=actions, horizon=horizon, **options)
    rewards = np.round(dense.rewards * 0.7) if seed % 3 == 0 else dense.rewards
    return replace(dense, rewards=7 * rewards - 5 if seed % 4 == 1 else rewards)


def catalogued(name, horizon=None, **parameters):
    return MDP.from_table(catalog_table(name, parameters, horizon))


def measures(mdp, names=None, **inputs):
    return evaluate(mdp, names or BRACKETED, Inputs(**inputs), time_limit=900).measures


def measure(mdp, name, **inputs):
    return measures(mdp, [name], **inputs)[name]


def assert_holds(found, truth, slack=1e-7):
    """`slack` is for the error of the truth."""
    margin = slack * abs(truth) + (1e-12 if abs(truth) < 1e-12 else 0)
    assert found.lower - margin <= truth <= found.upper + margin


def assert_exact(found, truth, slack=1e-7):
    if truth == np.inf:
        assert found.status == "infinite"
    else:
        assert found.status == "optimal", found
        assert_holds(found, truth, slack)


def assert_overlap(first, second, slack=1e-9):
    assert first.lower <= second.upper + slack * abs(second.upper)
    assert second.lower <= first.upper + slack * abs(first.upper)
