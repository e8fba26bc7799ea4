"""Stages that column generation solves, against HiGHS on each stage's whole program."""

import numpy as np
import pytest

from phistar.solvers.measures.evaluation.proofs import Refuted
from tests.measures.support import assert_holds, measure
from tests.measures.test_best_policy_proofs import altered, assert_proved, checked, solved
from tests.support.random_mdps import random_mdp

NAME = "coverage_stagewise"


@pytest.mark.parametrize("seed", range(8))
def test_mixtures_close_the_bracket_and_no_altered_one_gives_a_false_one(seed):
    mdp = random_mdp(seed, states=7, horizon=10, smallest=1e-6 if seed % 2 else None).build()
    found, truth = solved(NAME, mdp), measure(mdp, NAME, solver="highs")
    assert any("episodes" in proof.arrays for proof in found.proofs())
    assert found.bracket.upper <= found.bracket.lower * (1 + 1e-6)
    assert_holds(found.bracket, truth.upper, 1e-6)
    assert_proved(NAME, mdp, found)
    random = np.random.default_rng(seed)
    for _ in range(20):
        try:
            with np.errstate(all="ignore"):
                again = checked(NAME, mdp, altered(found.proofs(), random))
        except Refuted:
            continue
        assert_holds(again.bracket, truth.upper, 1e-6)
