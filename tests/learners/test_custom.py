"""The user's own learner."""

import re
from functools import partial
from pathlib import Path

import numpy as np
import pytest

from phistar import MDP, InputError, simulate
from tests.learners.support import fork, tally
from tests.support.random_mdps import random_mdp


class Uniform:
    """Plays uniformly, and recommends what it is given."""

    def __init__(self, told, log=None, episodes=50, play=None, answer=None):
        self.told, self.log, self.left = told, [] if log is None else log, episodes
        self.uniform = told.available / np.maximum(told.available.sum(axis=2, keepdims=True), 1)
        self.play, self.answer = play, answer

    @property
    def done(self):
        return self.left == 0

    def policy(self):
        return self.uniform if self.play is None else self.play

    def record(self, steps):
        self.log.append(steps)
        self.left -= 1

    def recommend(self):
        return self.uniform if self.answer is None else self.answer


class Modeller(Uniform):
    family = "reward_free"


class Coverer(Uniform):
    family = "coverage"


@pytest.mark.parametrize("seed", range(8))
def test_it_sees_its_episodes_and_is_scored_on_the_true_mdp(seed):
    dense, log = random_mdp(seed), []
    learner = partial(Uniform, log=log, episodes=3000)
    result = simulate(dense.build(), learner, runs=1, include="counts", bounds=False)
    (run,), uniform = result.runs, dense.available / dense.available.sum(axis=2, keepdims=True)
    assert (result.algorithm, run.stopped, run.episodes, len(log)) == ("Uniform", True, 3000, 3000)
    value = (dense.occupancy(uniform) * dense.rewards).sum()
    assert run.error == pytest.approx(dense.optimal_value(dense.rewards) - value)
    transitions, earned = tally(log, dense.shape)
    n = transitions.sum(axis=3)
    assert n.tolist() == run.counts
    assert (abs(earned - n * dense.rewards) <= 2.5 * np.sqrt(n)).all()
    assert not result.guaranteed


@pytest.mark.parametrize(
    ("learner", "options"),
    [(Modeller, {"algorithm": "random"}), (Coverer, {"algorithm": "policy", "policy": "uniform"})],
)
def test_it_has_the_seeds_limits_and_scores_of_a_built_in_one(learner, options):
    mdp, shared = random_mdp(3).build(), {"target": 2, "seed": 5, "max_episodes": 300, "runs": 4}
    ours = simulate(mdp, **options, **shared, bounds=False)
    theirs = simulate(mdp, partial(learner, episodes=-1), **shared, bounds=False)
    for one, other in zip(ours.runs, theirs.runs, strict=True):
        assert (one.episodes, one.error, one.stopped) == (
            other.episodes,
            other.error,
            other.stopped,
        )


def test_it_is_told_nothing_of_the_kernel_or_the_rewards():
    told = []
    for mdp in (fork(), fork(transitions=np.full((2, 2, 2), 0.5), rewards=np.eye(2))):
        simulate(mdp, lambda briefing: told.append(briefing) or Uniform(briefing), runs=1)
    first, second = (vars(briefing) | {"random": briefing.random.random()} for briefing in told)
    np.testing.assert_equal(first, second)


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"play": np.zeros((2, 2))}, r"policy\(\) must give integer actions of shape \(2, 2\)"),
        ({"play": [[0, 1], [0]]}, r"policy\(\) must give"),
        ({"play": [[2, 0], [0, 0]]}, r"policy\(\)\[0\]\[0\] is neither"),
        ({"play": [[-1, 0], [0, 0]]}, r"policy\(\)\[0\]\[0\] is neither"),
        ({"play": np.ones((2, 2, 2))}, r"policy\(\)\[0\]\[0\] is neither"),
        ({"play": np.full((2, 2, 2), np.nan)}, r"policy\(\)\[0\]\[0\] is neither"),
        ({"play": [[0, 0], [1, 1]]}, r"policy\(\)\[1\]\[1\] is neither"),
        ({"answer": [[0, 0], [0, 1]]}, r"recommend\(\)\[1\]\[1\] is neither"),
    ],
)
def test_a_bad_policy_is_named(given, words):
    with pytest.raises(InputError, match=words):
        simulate(fork(available=[[1, 1], [1, 0]]), partial(Uniform, **given), bounds=False)


def test_done_may_be_a_method():
    learner = type("Asked", (Uniform,), {"done": lambda self: self.left == 45})
    assert simulate(fork(), learner, bounds=False).summary.mean == 5


def test_its_own_faults_reach_the_caller():
    with pytest.raises(ZeroDivisionError):
        simulate(fork(), lambda told: 1 / 0, bounds=False)
    with pytest.raises(InputError, match=r"needs policy\(\)"):
        simulate(fork(), lambda told: object(), bounds=False)
    with pytest.raises(InputError, match="the class itself"):
        simulate(fork(), object.__new__(Uniform))


def test_the_manuals_example_learns():
    manual = (Path(__file__).parents[2] / "docs" / "simulation.md").read_text()
    (example,) = (
        code for code in re.findall(r"```python\n(.*?)```", manual, re.S) if "class " in code
    )
    assert len(example.splitlines()) <= 25
    names = {"mdp": MDP.from_catalog("double_chain", {"length": 3}, horizon=3)}
    exec(example, names)
    first, *_, last = names["result"].summary.checkpoints
    assert names["result"].summary.stopped == last.runs
    assert last.error < first.error / 4
