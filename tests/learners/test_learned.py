"""What a run learned: its checkpoints, counts and model, and the baselines."""

from dataclasses import replace

import numpy as np
import pytest

from phistar import MDP, simulate
from phistar.solvers.learners.registry import ALGORITHMS
from tests.learners.support import fork
from tests.support.random_mdps import random_mdp

QUICK = {"runs": 2, "bounds": False}


@pytest.mark.parametrize("name", sorted(ALGORITHMS.keys() - {"rf_rl_explore"}))
def test_a_checkpoint_is_the_run_cut_off_there_and_changes_nothing(name):
    mdp = random_mdp(5, states=2, actions=2, horizon=3, deterministic=name == "eprl").build()
    options = QUICK | {
        "epsilon": 1e-3,
        "target": 1000,
        "bonus_scale": 0.02,
        "exact_reachability": True,
    }
    plain, watched = (
        simulate(mdp, name, max_episodes=400, **options, **more)
        for more in ({}, {"checkpoints": [400, 0, 37, 10**6], "include": ["counts"]})
    )
    short = simulate(mdp, name, max_episodes=37, **options)
    for run, seen, cut in zip(plain.runs, watched.runs, short.runs, strict=True):
        assert seen.model_copy(update={"checkpoints": None, "counts": None}) == run
        errors = {point.episodes: point.error for point in seen.checkpoints}
        assert list(errors) == [at for at in (0, 37, 400) if at <= run.episodes]
        assert errors.get(37, cut.error) == cut.error
        assert errors.get(400, run.error) == run.error
        if name != "generative":
            assert np.sum(seen.counts[0]) == run.episodes
    assert any("past max_episodes" in warning for warning in watched.warnings)


@pytest.mark.parametrize("name", ["random", "generative", "bpi_ucrl"])
@pytest.mark.parametrize("seed", range(6))
def test_the_value_error_is_that_of_the_returned_model(name, seed):
    dense = random_mdp(seed, states=3, actions=2, horizon=3)
    dense = replace(dense, rewards=5 * dense.rewards - 3, terminal=np.zeros(3, bool))
    options = {"checkpoints": [40], "max_episodes": 40, "include": ["counts", "model"]}
    result = simulate(dense.build(), name, **options, **QUICK)
    for run in result.runs:
        p = np.where(np.array(run.counts)[..., None] > 0, np.zeros(3), 1 / 3)
        for h, s, a, successor, chance in run.model:
            p[h, s, a, successor] = chance
        assert p.sum(axis=3) == pytest.approx(1)
        rewards = np.clip(dense.rewards, *_span(dense))
        estimate = replace(dense, transitions=p).optimal_value(rewards)
        expected = abs(estimate - dense.optimal_value(dense.rewards))
        assert run.checkpoints[0].value_error == pytest.approx(expected)
    mean = np.mean([run.checkpoints[0].value_error for run in result.runs])
    assert result.summary.checkpoints[0].value_error == pytest.approx(mean)


def _span(dense):
    """The rewards of triples that are not live are clipped to the live ones' range."""
    return dense.rewards[dense.live()].min(), dense.rewards[dense.live()].max()


@pytest.mark.parametrize("pooled", [False, True])
def test_a_generative_model_spreads_its_draws_evenly(pooled):
    mdp = MDP.from_catalog("double_chain", {"length": 7}, horizon=3)
    options = {"pooled_counts": pooled, "max_episodes": 33, "include": "counts"}
    first, second = (
        np.array(run.counts) for run in simulate(mdp, "generative", **options, **QUICK).runs
    )
    counts = first.sum(axis=0) if pooled else first
    assert counts.sum() == 99
    assert set(counts.ravel()) == {99 // counts.size, 99 // counts.size + 1}
    assert (first != second).any()


def test_a_model_names_places_as_the_caller_does():
    mdp = MDP.from_sparse([[1, 1, 2, 1.0], [2, 1, -1, 1.0]], horizon=2, index_base=1)
    options = {"include": "model", "max_episodes": 3, **QUICK}
    assert simulate(mdp, "random", **options).runs[0].model == [[1, 1, 1, 2, 1], [2, 2, 1, -1, 1]]
    pooled = simulate(mdp, "random", pooled_counts=True, **options)
    assert pooled.runs[0].model == [[1, 1, 2, 1], [2, 1, -1, 1]]
    assert "no model" in simulate(mdp, "policy", **options).warnings[0]


@pytest.mark.parametrize("name", ["ucbvi", "random", "generative"])
def test_a_budget_is_no_stopping_time(name):
    result = simulate(fork(), name, checkpoints=[5, 60], **QUICK)
    summary = result.summary
    assert [(run.ended_by, run.stopped, run.episodes) for run in result.runs] == [
        ("budget", False, 60)
    ] * 2
    assert (summary.stopped, summary.cut_off, summary.budget_spent) == (0, 0, 2)
    assert {summary.mean, summary.mean_at_least, *summary.quantiles.values()} == {None}
    assert summary.failure_rate == np.mean([run.error > 0.1 for run in result.runs])
    assert "had stopped" not in str(result)


def test_a_stop_at_no_episodes_is_explained():
    result = simulate(fork(), "bpi_ucrl", epsilon=5, **QUICK)
    assert result.summary.quantiles["0.95"] == 0
    assert "stopped after 0 episodes" in result.warnings[0]


@pytest.mark.parametrize("name", ["rf_ucrl", "rf_express", "pce", "rf_rl_explore"])
def test_reward_free_learners_take_epsilon_as_given(name):
    options = QUICK | {"epsilon": 0.5, "bonus_scale": 1e-3, "exact_reachability": True}
    rewards = np.array([[0, 0.25], [1, 0.5]])
    none, unit, large = (
        simulate(fork(rewards=given), name, **options).runs
        for given in (None, rewards, 64 * rewards)
    )
    for one, other, third in zip(none, unit, large, strict=True):
        assert one.stopped and one.trace == other.trace == third.trace
        assert (other.error, other.error_upper) == (third.error, third.error_upper)
        assert third.own_reward_error == 64 * other.own_reward_error
