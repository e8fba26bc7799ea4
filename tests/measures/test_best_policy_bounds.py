"""The parts of PEDEL's bracket and of PRINCIPLE's targets, against all deterministic policies."""

import math
from dataclasses import replace

import numpy as np
import pytest

import phistar
from phistar.solvers.mdp.gaps import value_gaps
from phistar.solvers.mdp.path_gaps import LEVELS, arrival_surplus
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.methods import good_reach
from phistar.solvers.measures.methods.pedel import chain, enumeration
from tests.measures.reference import Reference, minimise
from tests.measures.support import assert_overlap, catalogued, measure, tiny_mdp
from tests.support.random_mdps import random_mdp


def spread_start(dense, seed):
    weights = np.random.default_rng(seed).integers(1, 4, dense.shape[1])
    return replace(dense, initial=weights / weights.sum())


def shares(mdp, epsilon):
    context = Context(mdp, Inputs(epsilon=epsilon), Workspace(mdp), math.inf)
    reach = good_reach.GoodReach(context, context.budget)
    for tasks in reach.waits():
        for task in tasks:
            task.run(math.inf, math.inf)
    return reach.shares()


@pytest.mark.parametrize("seed", range(18))
def test_targets_match_a_linear_program_and_some_policy_attains_its_share(seed):
    dense = spread_start(tiny_mdp(seed, deterministic=seed % 6 != 5), seed)
    epsilon = (0.013, 0.11, 0.4)[seed // 6]
    found, reference = shares(dense.build(), epsilon), Reference(dense, epsilon)
    mixes = {"A_ub": [reference.policy_gaps], "b_ub": [reference.epsilon]}
    mixes |= {"A_eq": [np.ones(len(reference.visits))], "b_eq": [1]}
    visits = reference.visits / reference.reach
    most = [-minimise(-column, **mixes) for column in visits.T]
    np.testing.assert_allclose([found.low, found.high], [most, most], rtol=1e-7)
    discount = reference.epsilon / np.maximum(reference.policy_gaps, reference.epsilon)
    assert (found.attained <= (visits * discount[:, None]).max(axis=0) * (1 + 1e-9)).all()
    assert (found.attained >= found.high / 2.001).all()


@pytest.mark.parametrize("seed", range(4))
def test_knapsacks_match_the_search_for_prices(seed, monkeypatch):
    dense = spread_start(random_mdp(seed, states=70, horizon=9, deterministic=True), seed)
    mdp = replace(dense, rewards=np.round(dense.rewards, 1)).build()
    closed = shares(mdp, 0.05)
    monkeypatch.setattr(good_reach, "has_few_paths", lambda _: False)
    searched = shares(mdp, 0.05)
    assert searched.proofs() and not closed.proofs()
    np.testing.assert_allclose(closed.high, searched.high, rtol=1e-7)


@pytest.mark.parametrize("seed", range(10))
def test_the_surplus_is_at_least_that_of_any_policy_with_memory(seed):
    dense, step = tiny_mdp(seed), 0.04 * (1 + seed)
    mdp, live, last = dense.build(), dense.live(), dense.shape[0] - 1
    gaps = np.zeros(dense.shape)
    gaps[live] = value_gaps(mdp).scaled

    def surplus(h, state, goal, left):
        if h == last or not live[h, state].any():
            return max(left, 0) * (h == last and state == goal)
        return max(
            sum(
                p * surplus(h + 1, following, goal, left - gaps[h, state, action])
                for following, p in enumerate(dense.transitions[h, state, action])
                if p
            )
            for action in np.flatnonzero(live[h, state])
        )

    goals, states = np.flatnonzero(live[last].any(axis=1)), range(dense.shape[1])
    levels = np.arange(1, LEVELS + 1)[:, None]
    exact = [
        [dense.initial @ [surplus(0, state, goal, k * step) for state in states] for goal in goals]
        for k in levels[:, 0]
    ]
    nodes = np.arange(*mdp.network.first_node[-2:])
    found = step * arrival_surplus(mdp.network, gaps[live], step, nodes)
    assert (found >= np.array(exact) * (1 - 1e-12)).all()
    assert (found <= np.array(exact) + last * step / 4).all()


@pytest.mark.parametrize("seed", range(12))
def test_the_searched_bracket_holds_the_listed_one(seed, monkeypatch):
    dense = random_mdp(seed, states=4, actions=2, horizon=3, smallest=10.0 ** -(seed**2 + 1))
    mdp, epsilon = spread_start(dense, seed).build(), (1e-150, 0.01, 0.1, 0.3)[seed % 4]
    exact = measure(mdp, "pedel", epsilon=epsilon)
    monkeypatch.setattr(enumeration, "_MOST_ENTRIES", 0)
    searched = measure(mdp, "pedel", epsilon=epsilon)
    assert_overlap(exact, searched)
    assert searched.upper <= 2 * searched.lower


def test_paths_that_share_the_budget_are_not_each_given_all_of_it():
    """Rated by U alone, the ends on this Garnet are more than 2.2 times apart."""
    found = measure(catalogued("garnet", 10, states=50), "pedel", epsilon=0.05)
    assert found.upper <= 1.7 * found.lower


def test_policies_that_spread_over_hundreds_of_states_are_found():
    found = measure(catalogued("contextual_bandit", 2, contexts=200), "pedel", epsilon=0.05)
    assert found.upper <= 1.2 * found.lower


@pytest.mark.parametrize("seed", range(6))
def test_every_stage_of_a_dense_mdp_finds_policies_as_good_as_the_optimal_one(seed, monkeypatch):
    """That one alone is worth 1. Climbs that chase starved triples can stay far below it."""
    random, values, prove_mix = np.random.default_rng(seed), [], chain.prove_mix

    def recorded(stage, proof):
        bracket = yield from prove_mix(stage, proof)
        if stage.origin(proof).h == stage.h:
            values.append(bracket.lower)
        return bracket

    monkeypatch.setattr(chain, "prove_mix", recorded)
    transitions, rewards = random.dirichlet(np.ones(45), (45, 5)), random.random((45, 5))
    mdp = phistar.MDP.from_arrays(transitions, rewards=rewards, horizon=4, initial=0)
    phistar.analyze(mdp, quantities=["pedel"], epsilon=0.003)
    assert min(values) > 1
