"""Every true answer passes, wherever it was cut off."""

from functools import partial
from itertools import count

import numpy as np
import pytest

import phistar
from phistar.app.schema.analyze import INCLUDABLE
from phistar.solvers.mdp.reachability import Reachability
from phistar.solvers.measures.evaluation import context, reach
from phistar.solvers.measures.methods import single_policy, stagewise
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics import clock
from tests.support.random_mdps import random_mdp
from tests.support.requests import answer
from tests.verification.support import MDP, check, failures


def random_request(seed):
    rng = np.random.default_rng(seed)
    # The searches take long, so they get the smaller MDPs.
    sizes = {"states": 3, "actions": 2, "horizon": 3} if seed < 6 else {}
    rarest = 1e-12 if seed % 2 else None
    dense = random_mdp(seed, smallest=rarest, deterministic=seed % 4 == 0, **sizes)
    if seed % 3 == 0:
        dense.rewards = np.round(dense.rewards) * (1 + 4 * (seed % 2))
    targets = "uniform", "proportional", rng.integers(3, size=dense.shape[1:]), 2.5
    return {
        "mdp": dense.arguments(),
        "quantities": [
            name for name, q in QUANTITIES.items() if sizes or not (q.searched or q.estimated)
        ],
        "target": targets[rng.integers(4)],
        "collected": rng.integers(2, size=dense.shape) if seed % 5 == 0 else None,
        "epsilon": 10 ** rng.uniform(-2, -0.5),
        "include": INCLUDABLE,
        "threads": 1,
    }


def cut_off(request, seed, monkeypatch):
    """The whole answer, and one cut off at random, on a clock that ticks when it is read."""
    with monkeypatch.context() as patch:
        ticks = count()
        patch.setattr(clock, "now", lambda: next(ticks) / 100)
        whole = answer(request | {"time_limit": 1e9})
        seconds = whole["seconds"] * np.random.default_rng(seed).random()
        while "unfinished" not in (cut := answer(request | {"time_limit": seconds})):
            seconds /= 2
        return whole, cut


@pytest.mark.parametrize("seed", range(12))
def test_certificates_prove_every_quantity_also_when_cut_off_at_a_random_step(seed, monkeypatch):
    request = random_request(seed)
    for result in cut_off(request, seed, monkeypatch):
        verification = check(request, result)
        assert failures(verification) == {}
        assert verification.subjects("solved again") == []


def test_a_cut_at_any_step_between_reachability_and_flow_passes(monkeypatch):
    request = {"mdp": {"catalog": "river_swim", "horizon": 8}, "target": "proportional"}
    request |= {"quantities": ["coverage", "covgame"], "include": ["certificates"], "threads": 1}
    for limit in range(1, 60):
        with monkeypatch.context() as patch:
            patch.setattr(clock, "now", partial(next, count(0, 1e-4)))
            result = answer(request | {"time_limit": limit * 1e-4})
        verification = check(request, result)
        assert failures(verification) == {}
        assert verification.subjects("solved again") == []


@pytest.mark.parametrize("seed", range(4))
def test_without_certificates_it_solves_again_and_says_so(seed, monkeypatch):
    request = random_request(seed) | {"include": ["policies", "visits"] if seed % 2 else None}
    whole, cut = cut_off(request, seed, monkeypatch)
    verification = check(request, whole)
    assert failures(verification) == failures(check(request, cut)) == {}
    assert "concentrability" in verification.summary.partition("Solved again")[2]


def test_an_answer_that_only_had_bounds_on_the_reachability_passes_without_more(monkeypatch):
    def never_done(_):
        next(ticks)
        return False

    ticks = count()
    monkeypatch.setattr(reach, "worth_sketching", lambda mdp: True)
    monkeypatch.setattr(Reachability, "advance", never_done)
    monkeypatch.setattr(clock, "now", lambda: next(ticks) / 100)
    names = ["concentrability", "coverability", "pce", "moca"]
    request = {"mdp": {"catalog": "garnet"}, "quantities": names, "include": ["certificates"]}
    result = answer(request | {"time_limit": 100})
    assert result["unfinished"] == names
    assert check(request, result).subjects("proved") == ["concentrability", "pce"]
    assert next(ticks) / 100 < 110


def test_with_certificates_no_engine_runs(monkeypatch):
    def first_bracket_only(*arguments, **options):
        yield next(narrow_flow(*arguments, **options))
        pytest.fail("The flow solver ran.")

    request = {"mdp": MDP | {"rewards": [[0, 0], [0, 0]]}, "include": ["certificates"]}
    result, narrow_flow = answer(request), context.narrow_flow
    monkeypatch.setattr(context, "narrow_flow", first_bracket_only)
    monkeypatch.delattr(stagewise, "generate_columns")
    monkeypatch.delattr(single_policy, "_proposals")
    proved = check(request, result).subjects("proved")
    assert {"coverage", "coverage_stagewise", "moca", "pce", "covgame"} <= set(proved)


def long_and_wide(kind, horizon):
    """The first suits column generation. In the second, which does not, an episode can wait."""
    if kind == "narrow":
        return phistar.MDP.from_catalog("river_swim", horizon=horizon)
    rng = np.random.default_rng(0)
    moves = np.column_stack((np.arange(70), rng.integers(70, size=(70, 2))))
    initial = rng.dirichlet(np.ones(70))
    return phistar.MDP.from_fields(next_state=moves, initial=initial, horizon=horizon)


@pytest.mark.parametrize("kind", ["narrow", "waiting"])
def test_a_sum_over_stages_costs_a_few_arrays_however_many_stages_it_has(kind):
    mdp = long_and_wide(kind, 200)
    result = phistar.analyze(mdp, quantities="coverage_stagewise", include="certificates")
    found = result["coverage_stagewise"]
    numbers = sum(np.size(array) for proof in found.proofs for array in proof.arrays.values())
    assert found.status == "optimal"
    assert numbers < 8 * mdp.horizon * mdp.states * mdp.actions
    assert phistar.verify(mdp, result).subjects("proved") == ["coverage_stagewise"]


def test_wide_stages_that_the_flow_solver_takes_are_proved_too():
    mdp = phistar.MDP.from_catalog("garnet", {"states": 70}, horizon=8)
    result = phistar.analyze(mdp, quantities="moca", include="certificates")
    assert any("rows" in proof.arrays for proof in result["moca"].proofs)
    assert phistar.verify(mdp, result).subjects("proved") == ["moca"]


def test_a_better_search_than_this_machines_is_confirmed_by_searching_on():
    name, mdp = "bpi_lower_bound", {"catalog": "garnet", "horizon": 4}
    request = {"mdp": mdp, "quantities": [name]}
    result, better = answer(request), answer(request | {"exhaustive": True})
    assert better["quantities"][name]["lower"] > result["quantities"][name]["lower"]
    assert check(request, result | {"quantities": better["quantities"]}).passed
