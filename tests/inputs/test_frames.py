"""A pandas object in any order gives what the plain array gives, or its labels are named."""

import numpy as np
import pandas as pd
import pytest

import phistar
from phistar import MDP, InputError
from phistar.solvers.mdp.fingerprint import fingerprint

RNG = np.random.default_rng(0)
STATES, ACTIONS = ["low", "mid", "high"], ["wait", "go"]
P = RNG.dirichlet(np.ones(3), (3, 2))
LABELS = {"h": range(4), "s": STATES, "a": ACTIONS, "t": STATES}
NAMED = {"transitions": P, "horizon": 4, "states": STATES, "actions": ACTIONS, "initial": "uniform"}


def shuffled(array, axes, wide=True, labels=LABELS):
    index = pd.MultiIndex.from_product([labels[axis] for axis in axes])
    series = pd.Series(np.ravel(array), index if axes[1:] else index.get_level_values(0))
    frame = series.unstack() if wide and axes[1:] else series
    return frame.iloc[::-1]


def same(**fields):
    return fingerprint(MDP.from_fields(**NAMED | fields))


@pytest.mark.parametrize("wide", [True, False])
@pytest.mark.parametrize(
    ("name", "axes", "array"),
    [
        *(
            ("rewards", axes, RNG.random([len(LABELS[x]) for x in axes]))
            for axes in ("s", "sa", "hsa", "sat", "hsat")
        ),
        ("transitions", "sat", P),
        ("terminal_rewards", "s", [1, 2, 4]),
        ("initial", "s", [0.5, 0.3, 0.2]),
        ("terminal_states", "s", [False, False, True]),
        ("terminal_states", "s", [0, 0, 1]),
        ("available", "sa", [[True, False], [True, True], [False, True]]),
    ],
)
def test_each_field_goes_by_its_labels(name, axes, array, wide):
    assert same(**{name: shuffled(array, axes, wide)}) == same(**{name: array})


def test_numbers_lists_of_frames_and_named_levels():
    rewards = RNG.random((4, 3, 2))
    assert same(rewards=[shuffled(layer, "sa") for layer in rewards]) == same(rewards=rewards)
    numbered = shuffled(rewards[0], "sa", labels={"s": range(3), "a": ["0", "1"]})
    turned = numbered.rename_axis(index="state", columns="action").T
    for frame in pd.DataFrame(rewards[0]), numbered, turned:
        assert same(rewards=frame) == same(rewards=rewards[0])
    by_action = [shuffled(P[:, a], "st") for a in range(2)]
    assert same(transitions=by_action, layout="action_first") == same()


def test_the_dynamics_bring_their_names():
    rows = shuffled(P, "sat", wide=False).rename_axis(["s", "a", "next"]).reset_index(name="p")
    rewards, fields = shuffled([1, 2, 4], "s"), {"horizon": 4, "initial": "low"}
    worth = phistar.analyze(MDP.from_arrays(P, [1, 2, 4], horizon=4), quantities="optimal_value")
    for mdp in (
        MDP.from_sparse(rows[["p", "next", "a", "s"]], rewards, **fields),
        MDP.from_arrays(shuffled(P, "sat"), rewards, **fields),
    ):
        found = phistar.analyze(mdp, quantities="optimal_value")
        assert found["optimal_value"].value == pytest.approx(worth["optimal_value"].value)


def test_options_go_by_their_labels_and_verify():
    mdp, target = MDP.from_fields(**NAMED), np.arange(1.0, 7).reshape(3, 2)
    policy = RNG.dirichlet(np.ones(2), 3)
    log = pd.DataFrame({"step": [0, 0, 1], "state": ["mid", "high", "mid"], "action": ["go"] * 3})
    counts = np.zeros((4, 3, 2))
    counts[[0, 0, 1], [1, 2, 1], 1] = 1
    asked = {"quantities": ["coverage", "behavior_coverage"]}
    plain = phistar.analyze(mdp, target=target, collected=counts, behavior_policy=policy, **asked)
    crossed = pd.crosstab([log.step, log.state], log.action)
    frames = {"target": shuffled(target, "sa"), "behavior_policy": shuffled(policy, "sa")}
    found = phistar.analyze(mdp, collected=crossed, **frames, **asked)
    assert found.to_dict() | {"seconds": 0} == plain.to_dict() | {"seconds": 0}
    assert phistar.verify(mdp, found).passed
    assert np.array_equal(phistar.Collector(mdp, collected=crossed).collected, counts)


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"rewards": pd.Series([1, 2, 3], ["low", "mid", "hihg"])}, "Did you mean 'high'"),
        ({"rewards": pd.Series([1, 2], ["low", "mid"])}, "no entry for state 'high'"),
        ({"rewards": pd.Series([1, 2, 3, 4], [*STATES, "low"])}, "same labels"),
        ({"rewards": pd.Series([1, 2, 3], [1, 2, 3])}, "state is 3.*0 to 2"),
        ({"rewards": pd.Series([1, 2, 3], STATES), "states": None}, "have no names"),
    ],
)
def test_labels_that_do_not_fit_are_named(fields, words):
    with pytest.raises(InputError, match=words):
        same(**fields)
