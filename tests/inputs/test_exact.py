"""From rewards by outcome to the answer's brackets, against exact fractions."""

from fractions import Fraction

import numpy as np
import pytest

import phistar
from phistar import MDP
from phistar.solvers.inputs.sparse_form import sparse_fields
from phistar.solvers.mdp.gaps import value_gaps
from tests.inputs.support import via_json

STATES, ACTIONS, HORIZON = 4, 3, 3
REWARDS = [0, 0, 0.3, 1, -1, 0.1, 1e6, -1e9]
SPLITS = [[1], [0.5, 0.5], [1e-4, 0.9999], [1e-12, 0.999999999999], [0.1, 0.2, 0.7], [0.1, 0.9]]


def exact(number):
    return Fraction(str(number))


def drawn(seed):
    """A Gymnasium table, in which the last action is the first with its outcomes reversed."""
    rng = np.random.default_rng(seed)

    def outcomes():
        split = SPLITS[rng.integers(len(SPLITS))]
        following = rng.permutation(STATES).tolist()
        return [
            (p, t, REWARDS[rng.integers(8)], t == 3) for p, t in zip(split, following, strict=False)
        ]

    table = {s: {a: outcomes() for a in range(ACTIONS - 1)} for s in range(STATES)}
    for rows in table.values():
        rows[ACTIONS - 1] = rows[0][::-1]
    fields = {"horizon": HORIZON, "initial": 0, "terminal_states": [3]}
    if seed % 2:
        fields |= {"discount": 0.9, "terminal_rewards": [0.1, -0.7, 3, 0.3]}
    return table, fields


def solved(table, fields):
    """V* at the start, and the gaps by stage, state and action."""
    discount = exact(fields.get("discount", 1))
    later = [exact(r) * discount**HORIZON for r in fields.get("terminal_rewards", [0] * STATES)]
    gaps = np.zeros((HORIZON, STATES, ACTIONS), object)
    for h in reversed(range(HORIZON)):
        q = [
            [
                sum(exact(p) * (discount**h * exact(r) + later[t]) for p, t, r, _ in row)
                for row in rows.values()
            ]
            for rows in table.values()
        ]
        gaps[h] = [[max(row) - each for each in row] for row in q]
        later = [*map(max, q[:3]), 0]
    return later[0], gaps


def forms_of(table):
    rows = [[s, a, t, p, r] for s in table for a in table[s] for p, t, r, _ in table[s][a]]
    p, r = np.zeros((2, STATES, ACTIONS, STATES))
    for s, a, t, chance, reward in rows:
        p[s, a, t], r[s, a, t] = chance, reward
    sparse = {"sparse_transitions": [row[:4] for row in rows]}
    by_next = {"reward_axes": "state_action_next"}
    return [
        {"gymnasium": table},
        {"transitions": p, "rewards": r},
        {
            "transitions": p.transpose(2, 1, 0),
            "rewards": r.transpose(2, 1, 0),
            "layout": "next_state_first",
        },
        {"transitions": p.swapaxes(1, 2), "rewards": r.swapaxes(1, 2), "layout": "action_last"},
        sparse | {"outcome_rewards": [row[4] for row in rows]},
        sparse | by_next | {"sparse_rewards": [[*row[:3], row[4]] for row in rows]},
        sparse
        | {"sparse_rewards": [[h, *row[:3], row[4]] for row in rows for h in range(HORIZON)]},
    ]


@pytest.mark.parametrize("seed", range(40))
def test_brackets_hold_the_exact_value_and_gaps(seed):
    table, fields = drawn(seed)
    best, gaps = solved(table, fields)
    for form in forms_of(table):
        mdp = MDP.from_fields(**form, **fields)
        found = phistar.analyze(mdp, quantities=["optimal_value"])["optimal_value"]
        assert found.status == "optimal"
        assert found.lower <= best <= found.upper
        computed = value_gaps(mdp)
        truth = gaps[mdp.triple_stage, mdp.triple_state, mdp.triple_action].astype(float)
        tied = computed.scaled == 0
        assert tied[truth == 0].all()
        # Rewards given directly count as the floats they are, so a decimal may be a rounding away.
        slack = 1e-15 * np.abs(mdp.rewards).max()
        off = np.abs(computed.in_reward_units - truth)
        assert (off <= np.where(tied, 20 * slack, computed.error * mdp.reward_scale + slack)).all()


@pytest.mark.parametrize("seed", range(8))
def test_the_sparse_form_keeps_rewards_by_outcome_and_moves_with_the_horizon(seed):
    table, fields = drawn(seed)
    for form in forms_of(table)[:-1]:
        sent = sparse_fields(MDP.from_fields(**form, **fields).table)
        for horizon in HORIZON, 5:
            mdp = MDP.from_fields(**form, **fields | {"horizon": horizon})
            copy = via_json(sent | {"horizon": horizon})
            assert np.array_equal(copy.rewards, mdp.rewards)
            assert np.array_equal(copy.reward_error, mdp.reward_error)
            assert copy.table.warnings == mdp.table.warnings


@pytest.mark.parametrize(
    ("outcomes", "mean"),
    [
        ([(1e-4, 1), (0.9999, 0)], "1e-4"),
        ([(0.5, 1), (0.5, -1)], "0"),
        ([(0.1, 9), (0.9, -1)], "0"),
        ([(0.5, 1e17), (0.25, 1), (0.25, -2e17)], "0.25"),
    ],
)
def test_a_mean_that_cancels_is_still_closed(outcomes, mean):
    mdp = MDP.from_gymnasium([[[(p, 0, r, False) for p, r in outcomes]]], initial=0, horizon=1)
    found = phistar.analyze(mdp, quantities=["optimal_value"])["optimal_value"]
    assert found.status == "optimal"
    assert found.lower <= Fraction(mean) <= found.upper


@pytest.mark.parametrize("ends", [0, 0.01])
@pytest.mark.parametrize("penalty", [-1e9, -1e300])
def test_a_penalty_makes_no_ties_even_where_it_cannot_be_escaped(penalty, ends):
    stay = [1 - ends, 0, ends]
    p = [[stay, stay, [0, 1, 0]], [[0, 1, 0]] * 3, [[0, 0, 1]] * 3]
    r = [[0, 0.05, 0], [penalty] * 3, [0] * 3]
    mdp = MDP.from_arrays(p, r, horizon=100, terminal_states=[2], layout="state_first")
    result = phistar.analyze(mdp, quantities=["optimal_value"], include=["optimal_policy", "gaps"])
    assert result.optimal_policy[:, 0, 1].all()
    assert result.gaps[:, 0, 0] == pytest.approx(0.05, rel=1e-9)
    assert "`available`" in result.warnings[0]


def test_gaps_stay_apart_however_far_they_are_discounted():
    mdp = MDP.from_catalog("bandit", {"means": [0.5, 1]}, horizon=500, discount=0.5)
    found = phistar.analyze(mdp, quantities=["min_policy_gap"])["min_policy_gap"]
    assert found.value == pytest.approx(0.5**500, rel=1e-6, abs=0)
    faded = MDP.from_catalog("bandit", horizon=2000, discount=0.5)
    result = phistar.analyze(faded, quantities=["optimal_value"])
    assert result["optimal_value"].value == pytest.approx(2)
    assert "stage 1023" in result.warnings[0]
