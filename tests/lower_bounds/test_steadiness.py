"""Nearly equal questions get nearly equal bounds."""

import numpy as np
import pytest

import phistar
from phistar import MDP
from tests.lower_bounds.reference import NAMES
from tests.support.random_mdps import random_mdp


def bounds(mdp, **options):
    found = phistar.analyze(mdp, quantities=NAMES, time_limit=1e4, **options)
    return np.array([found[name].value for name in NAMES])


def test_a_tiny_change_in_epsilon_moves_no_bound():
    mdp = random_mdp(4, states=5, actions=2).build()
    first, *others = (bounds(mdp, epsilon=0.05 + step * 1e-9) for step in (0, 1, -1))
    assert first.all() and np.allclose(others, first, rtol=1e-6)


@pytest.mark.parametrize("seed", range(4))
def test_the_numbers_of_the_states_do_not_matter(seed):
    given = random_mdp(seed, states=5, actions=2, horizon=3).arguments()
    old = np.random.default_rng(seed).permutation(5)
    renumbered = given | {
        "transitions": given["transitions"][..., old, :, :][..., old],
        "rewards": given["rewards"][..., old, :],
        "available": given["available"][..., old, :],
        "initial": given["initial"][old],
        "terminal_states": np.argsort(old)[given["terminal_states"]],
    }
    one, two = (bounds(MDP.from_arrays(**each), epsilon=0.02) for each in (given, renumbered))
    assert one.any() and one == pytest.approx(two, rel=0.02)


def test_a_larger_delta_never_raises_a_bound():
    mdp = random_mdp(1, states=3, actions=2, horizon=3).build()
    found = [
        bounds(mdp, delta=delta) for delta in (1e-9, 0.00199, 0.002, 0.0499, 0.05, 0.0501, 0.49)
    ]
    assert found[-1].any() and (np.diff(found, axis=0) <= 0).all()
