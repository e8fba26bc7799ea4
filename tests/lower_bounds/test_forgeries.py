"""Each hypothesis of the theorem, broken in turn in a certificate written by hand."""

import math

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted
from phistar.solvers.measures.methods.confusions.check import least_episodes
from phistar.solvers.measures.methods.confusions.hypotheses import Hypotheses
from phistar.solvers.measures.methods.confusions.written import from_proofs

DELTA = 0.05
RISK = 0.9 * math.log(19)  # kl(δ, 1−δ)
FREE = "transitions, for any rewards"
# Arms 0 and 1 lead to the paying state 1 with chances 0.6 and 0.4. State 3 is never live.
ROWS = [[0, 0, 1, 0.6], [0, 0, 2, 0.4], [0, 1, 1, 0.4], [0, 1, 2, 0.6]]
ROWS += [[s, 0, s, 1] for s in (1, 2, 3)]
ARMS = MDP.from_sparse(ROWS, sparse_rewards=[[1, 0, 1], [3, 0, 50]], horizon=2, actions=3)
RAISED = [[0, 0, 1, 1, 0.8], [0, 0, 1, 2, 0.2]]
KL = 0.4 * math.log(0.4 / 0.8) + 0.6 * math.log(0.6 / 0.2)


def proves(
    unknown="transitions", epsilon=0.05, sigma=1.0, mdp=ARMS, knows=(False, False), **changes
):
    arrays = {"weight": 1, "order": 1, "mix": 0.5, "first_transitions": [], "first_rewards": []}
    arrays |= {"second_transitions": RAISED, "second_rewards": []} | changes
    arrays = {name: value for name, value in arrays.items() if value is not None}
    proof = Proof("confusion", {name: np.array(value, float) for name, value in arrays.items()})
    hypotheses = Hypotheses(mdp, unknown, epsilon, DELTA, sigma, *knows)
    return least_episodes(hypotheses, from_proofs(hypotheses, [proof]))


def test_honest_certificates_prove_what_working_by_hand_gives():
    assert proves() == pytest.approx(RISK / KL, rel=1e-11) and proves() < RISK / KL
    assert proves(FREE, rewards=[[1, 1, 0, 1]]) == pytest.approx(RISK / KL, rel=1e-11)
    noisy = {"second_transitions": [], "second_rewards": [[0, 0, 1, 0.4]]}
    assert proves("rewards", sigma=3, **noisy) == pytest.approx(RISK * 18 / 0.16, rel=1e-11)
    assert proves(order=0.5) == pytest.approx(-2 * math.log(2 * math.sqrt(0.95 * 0.05)) / KL)


@pytest.mark.parametrize("total", [1 + 1e-5, 3, 1e300])
def test_a_row_that_sums_to_more_than_1_cancels_no_divergence(total):
    inflated = [[*row[:4], total * row[4]] for row in RAISED]
    assert proves(second_transitions=inflated) == pytest.approx(RISK / KL, rel=1e-11)


@pytest.mark.parametrize(
    ("forgery", "word"),
    [
        ({"second_transitions": [*RAISED, [0, 0, 1, 3, 0.01]]}, "not live"),
        ({"second_transitions": [*RAISED, [0, 0, 1, 0, 0.01]]}, "not live"),
        ({"second_transitions": [*RAISED, [0, 0, 0, -1, 1]]}, "end early"),
        ({"second_transitions": [*RAISED, [0, 0, 2, 1, 1]]}, "not live"),
        ({"second_transitions": [*RAISED, [1, 1, 0, -1, 1]]}, "before the last"),
        ({"second_transitions": [*RAISED, [0, 0, 1, 2, -0.1]]}, "negative"),
        ({"second_transitions": [*RAISED, [0, 0, 0, 1, 0]]}, "positive"),
        ({"second_transitions": [*RAISED, [0, 0, 0.5, 1, 1]]}, "not live"),
        ({"second_transitions": [[0, 0, 1, 1, 1]]}, "infinite"),
        ({"second_transitions": [[0, 0, 1, 1, 0.7], [0, 0, 1, 2, 0.3]]}, "not above ε"),
        ({"second_transitions": []}, "not above ε"),
        ({"epsilon": 0.1}, "not above ε"),
        ({"epsilon": 0.1 - 1e-16}, "not above ε"),
        ({"mix": 0.99}, "not above ε"),
        ({"mix": 1}, "mix"),
        ({"order": 0}, "order"),
        ({"order": 1.5}, "order"),
        ({"weight": -1}, "weight"),
        ({"first_transitions": [[0, 0, 0, 1, 0.7], [0, 0, 0, 2, 0.3]]}, "order 1"),
        ({"second_rewards": [[0, 0, 1, 1]]}, "only transitions"),
        ({"unknown": "rewards"}, "only rewards"),
        (
            {"unknown": "rewards", "second_transitions": [], "second_rewards": [[0, 0, 1, 1]] * 2},
            "two rewards",
        ),
        (
            {"unknown": "rewards", "second_transitions": [], "second_rewards": [[0, 0, 1, 1e308]]},
            "conflict|infinite",
        ),
        ({"rewards": [[1, 1, 0, 1]]}, "only then"),
        ({"unknown": FREE}, "only then"),
        ({"unknown": FREE, "rewards": [[1, 1, 0, 1.5]]}, r"\[0, 1\]"),
        ({"unknown": FREE, "rewards": [[1, 1, 0, 1], [1, 2, 0, -1]]}, r"\[0, 1\]"),
    ],
)
def test_a_forged_certificate_is_refuted(forgery, word):
    with pytest.raises(Refuted, match=word):
        proves(**forgery)


# The same arms with a way back, so that a stationary change acts at several stages.
LOOP = MDP.from_sparse(
    [*ROWS[:4], [1, 0, 0, 1], [2, 0, 0, 1], [3, 0, 3, 1]], sparse_rewards=[[1, 0, 1]], horizon=5
)
POOLED = {"mdp": LOOP, "knows": (True, False), "second_transitions": [row[1:] for row in RAISED]}
SUPPORT = {"knows": (False, True)}


def test_a_coupling_counts_the_mass_that_moves():
    assert proves(order=None) == pytest.approx(0.9 / 0.4, rel=1e-11)
    dropped = {"order": None, "second_transitions": [[0, 0, 1, 1, 1]]}
    assert proves(**dropped, **SUPPORT) == pytest.approx(0.9 / 0.6, rel=1e-11)
    both = dropped | {"first_transitions": [[0, 0, 1, 2, 1]]}
    assert proves(**both) == pytest.approx(0.9, rel=1e-11)
    mean = {"order": None, "second_transitions": [], "second_rewards": [[0, 0, 1, 1e6]]}
    assert proves("rewards", **mean) == pytest.approx(0.9, rel=1e-11)


def test_a_pooled_change_is_observed_at_every_stage_and_at_the_last_too():
    assert proves(**POOLED) == pytest.approx(RISK / KL / 3, rel=1e-11)
    mean = POOLED | {"second_transitions": [], "second_rewards": [[0, 1, 0.4]]}
    assert proves("rewards", **mean) == pytest.approx(RISK * 2 / 0.16 / 3, rel=1e-11)


@pytest.mark.parametrize(
    ("forgery", "word"),
    [
        (POOLED | {"second_transitions": RAISED}, "shape"),
        (POOLED | {"knows": (False, False)}, "shape"),
        (POOLED | {"second_transitions": [[0, 1, 3, 1]], "order": None}, "not live"),
        (POOLED | {"first_transitions": [[3, 0, 1, 1]], "order": None}, "not live"),
        (POOLED | {"second_transitions": [[0, 1, -1, 1]], "order": None}, "end early"),
        (POOLED | {"epsilon": 0.2}, "not above ε"),
        (POOLED | {"unknown": FREE, "rewards": [[1, 1, 0, 1]]}, "shape"),
        (POOLED | {"unknown": FREE, "rewards": [[1, 0, 2]]}, r"\[0, 1\]"),
        (
            POOLED | {"knows": (True, True), "first_transitions": [[1, 0, 1, 1]], "order": None},
            "support",
        ),
        (SUPPORT | {"mdp": LOOP, "second_transitions": [[0, 0, 1, 1, 1]]}, "infinite"),
        (
            SUPPORT | {"mdp": LOOP, "first_transitions": [[1, 1, 0, 2, 1]], "order": None},
            "not live",
        ),
        ({"order": None, "epsilon": 0.1}, "not above ε"),
    ],
)
def test_a_forgery_of_what_the_learner_knows_is_refuted(forgery, word):
    with pytest.raises(Refuted, match=word):
        proves(**forgery)


def test_a_known_support_refuses_what_an_unknown_one_allows():
    mdp = MDP.from_next_state([[1, 2], [1, 1], [2, 2]], [[0, 0], [1, 1], [0, 0]], horizon=2)
    swapped = {"order": None, "second_transitions": [[0, 0, 0, 2, 1], [0, 0, 1, 1, 1]]}
    assert proves(mdp=mdp, **swapped) > 0
    with pytest.raises(Refuted, match="support"):
        proves(mdp=mdp, **swapped, **SUPPORT)
    rows = [*ROWS[:4], [0, 2, 2, 1], *ROWS[4:]]
    third = {"mdp": MDP.from_sparse(rows, sparse_rewards=[[1, 0, 1]], horizon=2)}
    third["second_transitions"] = [[0, 0, 2, 1, 0.9], [0, 0, 2, 2, 0.1]]
    assert proves(**third) > 0
    with pytest.raises(Refuted, match="only where"):
        proves(**third, **SUPPORT)
