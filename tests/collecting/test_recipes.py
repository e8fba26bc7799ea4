"""The recipes for collecting data and for the derivative of φ*."""

import runpy
from pathlib import Path

import numpy as np
import pytest

RECIPES = Path(__file__).parents[2] / "examples" / "recipes"


def test_collecting_in_gymnasium():
    recipe = runpy.run_path(str(RECIPES / "collect_in_gymnasium.py"))
    fixed, adaptive = (
        {(stage, *step[:2]) for steps in recipe[data] for stage, step in enumerate(steps)}
        for data in ("fixed_data", "adaptive_data")
    )
    assert len(adaptive) == 768
    assert len(fixed) >= 766  # it misses one in 5% of runs
    assert len(recipe["adaptive_data"]) < len(recipe["fixed_data"]) <= 2415


def test_the_derivative_matches_finite_differences():
    recipe = runpy.run_path(str(RECIPES / "sensitivity.py"))
    assert recipe["derivative"] == pytest.approx(recipe["difference"], rel=1e-4)
    assert recipe["derivative"] < 0

    transitions, coverage = recipe["P"], recipe["coverage"]
    possible = transitions > 0
    for seed in range(3):
        change = np.random.default_rng(seed).normal(size=transitions.shape) * possible
        change -= change.mean(axis=2, where=possible, keepdims=True) * possible
        rise = coverage(transitions + 1e-4 * change) - coverage(transitions - 1e-4 * change)
        assert (recipe["gradient"] * change).sum() == pytest.approx(rise / 2e-4, rel=1e-4)
