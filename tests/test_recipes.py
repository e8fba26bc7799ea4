"""Each recipe runs, and agrees with its own package or with plain arithmetic."""

import runpy
import shutil
import subprocess
from pathlib import Path

import mdptoolbox.mdp
import numpy as np
import pytest
from quantecon.markov import backward_induction

import phistar

RECIPES = Path(__file__).parents[1] / "examples" / "recipes"


def run(name):
    return runpy.run_path(str(RECIPES / f"{name}.py"))


def close(expected):
    return pytest.approx(expected, rel=2e-6)


def test_gymnasium():
    assert run("from_gymnasium")["result"]["coverage"].value == close(418)


def test_pymdptoolbox():
    recipe = run("from_pymdptoolbox")
    transitions = np.array([matrix.toarray() for matrix in recipe["P"]])
    theirs = mdptoolbox.mdp.FiniteHorizon(transitions, recipe["R"], 1, 15)
    theirs.run()
    assert recipe["result"]["optimal_value"].value == close(theirs.V[0, 0])


def test_quantecon():
    recipe = run("from_quantecon")
    values, _ = backward_induction(recipe["model"], 10)
    assert recipe["result"]["optimal_value"].value == close(values[0, 5])
    assert not recipe["result"].exploration_policy[:, ~recipe["feasible"]].any()


def test_rlberry_arrays():
    recipe, values = run("from_rlberry_arrays"), np.zeros(5)
    goes_on = np.array([1, 1, 1, 1, 0])[:, None]
    for _ in range(8):
        values = (recipe["R"] + goes_on * (recipe["P"] @ values)).max(axis=1)
    assert recipe["result"]["optimal_value"].value == close(values[0])
    assert values[0] > 0.9


def test_mushroom_rl():
    pytest.importorskip("mushroom_rl")
    recipe, values = run("from_mushroom_rl"), np.zeros(5)
    for _ in range(10):
        values = (recipe["env"].p * (recipe["env"].r + 0.9 * values)).sum(axis=2).max(axis=1)
    assert recipe["result"]["optimal_value"].value == close(values.mean())


def test_seals():
    pytest.importorskip("seals")
    recipe, values = run("from_seals"), np.zeros(28)
    for _ in range(9):
        values = recipe["env"].reward_matrix + (recipe["env"].transition_matrix @ values).max(
            axis=1
        )
    assert recipe["result"]["optimal_value"].value == close(values[0])


def test_minigrid():
    pytest.importorskip("minigrid")
    recipe = run("from_minigrid")
    result = phistar.analyze(recipe["mdp"], quantities="optimal_value", include="optimal_policy")
    env, earned = recipe["start"], 0
    for policy in result.optimal_policy:
        action = policy[recipe["number"][recipe["key"](env)]].argmax()
        _, earned, terminated, _, _ = env.step(action)
        if terminated:
            break
    assert result["optimal_value"].value == close(earned)
    assert earned > 0.9


def test_prism():
    stormpy = pytest.importorskip("stormpy")
    recipe = run("from_prism")
    [formula] = stormpy.parse_properties('R{"view"}max=? [C<=10]')
    theirs = stormpy.model_checking(recipe["model"], formula).get_value(recipe["initial"])
    assert recipe["result"]["optimal_value"].value == close(theirs)


def test_icu_sepsis():
    recipe = run("offline_icu_sepsis")
    state, action = np.nonzero(recipe["admissible"][:713])
    p, start = recipe["dynamics"]["tx_mat"][state, action, :713], recipe["dynamics"]["d_0"][:713]
    first_row = np.flatnonzero(np.diff(state, prepend=-1))
    arriving, best_chance, worst_ratio = start, np.eye(713), 0
    for _ in range(20):
        logged = arriving[state] * recipe["logged"][state, action]
        reachable = (start @ best_chance)[state]
        worst_ratio = max(worst_ratio, (reachable[logged > 0] / logged[logged > 0]).max())
        arriving, best_chance = logged @ p, np.maximum.reduceat(p @ best_chance, first_row)

    result = recipe["result"]
    assert result["behavior_all_policy"].value == close(worst_ratio)
    assert result["concentrability"].value == close(69.14134)
    assert 1 < result["behavior_single_policy"].value < worst_ratio


@pytest.mark.skipif(not shutil.which("Rscript"), reason="R is not installed")
def test_r(tmp_path):
    written = subprocess.run(["Rscript", RECIPES / "from_r.R"], capture_output=True, check=False)
    if b"jsonlite" in written.stderr:
        pytest.skip("R has no jsonlite")
    (tmp_path / "request.json").write_bytes(written.stdout)
    mdp = phistar.MDP.from_file(tmp_path / "request.json")
    # With two steps left, the states are worth 13/3, 2 and 2.
    value = phistar.analyze(mdp, quantities="optimal_value")["optimal_value"].value
    assert value == close(3 + (13 / 3 + 2 + 2) / 3)
