from math import e, log, sqrt

import numpy as np
import pytest

from phistar import MDP
from phistar.solvers.flow.target import Target
from tests.measures.support import assert_exact, measure, measures


def sized(states, actions, horizon, **fields):
    """Every action leads to a uniformly random state."""
    return MDP.from_arrays(
        np.full((states, actions, states), 1 / states), horizon=horizon, **fields
    )


def formulas(S, A, H, eps, delta):
    L, two, three = log(1 / delta), log(2 * S * A * H / delta), log(3 * S * A * H / delta)

    def ucrl(C):
        K = C * (1 + sqrt(2)) ** 2 * H**4 * S * A / eps**2
        if S == 1:
            return K * two
        return K * (
            two + 2 * (S - 1) * log(K * (two + (S - 1) * (sqrt(e) + sqrt(e / (S - 1))))) + S - 1
        )

    lead, inner = H**3 * S * A / eps**2, (three + S) * H**3 * S * A / eps
    return {
        "minimax_bpi": lead * L,
        "minimax_rfe": lead * (L + S),
        "minimax_rfe_lower": lead * L + S**2 * A * H**2 / eps**2,
        "rf_rl_explore": S**2 * A * H**5 * L / eps**2 + S**4 * A * H**7 * L**3 / eps,
        "ucbvi_conversion": lead / delta**2,
        "rf_ucrl": ucrl(144),
        "bpi_ucrl": ucrl(64),
        "rf_express": lead * (three + S) * 5587 * e**6 * log(e**18 * inner) ** 2 + 1,
        "bpi_ucbvi": lead * (three + 1) * 5904 * e**26 * log(e**30 * inner) ** 2 + 1,
    }


@pytest.mark.parametrize(
    ("mdp", "counted"),
    [
        (sized(4, 3, 5), (4, 3, 5, 0.01)),
        (sized(1, 2, 5), (1, 2, 5, 0.01)),
        (sized(4, 3, 5, terminal_states=[3]), (5, 3, 5, 0.01)),
        (sized(4, 3, 5, initial=[0.5, 0.5, 0, 0]), (5, 3, 6, 0.01)),
        (sized(4, 3, 5, initial=[0.5, 0.5, 0, 0], terminal_states=[3]), (6, 3, 6, 0.01)),
        (sized(4, 3, 5, rewards=[-2, 0, 3, 0]), (4, 3, 5, 0.002)),
    ],
)
def test_formulas_with_the_sizes_that_the_papers_count(mdp, counted):
    truths = formulas(*counted, 0.02)
    unscaled = formulas(*counted[:3], 0.01, 0.02)
    truths |= {name: unscaled[name] for name in truths if "rf" in name}
    found = measures(mdp, truths, epsilon=0.01, delta=0.02)
    for name, truth in truths.items():
        assert_exact(found[name], truth, 1e-12)
        assert ("not a number of episodes" in (found[name].note or "")) == (
            found[name].kind == "rate"
        )


@pytest.mark.parametrize(
    ("name", "size", "inputs", "condition"),
    [
        ("minimax_bpi_lower", (6, 1, 6), {}, "A ≥ 2"),
        ("minimax_bpi_lower", (4, 2, 6), {}, "S ≥ 6"),
        ("minimax_bpi_lower", (7, 2, 9), {}, "integer d"),
        ("minimax_bpi_lower", (10, 2, 8), {}, "d = 3"),
        ("minimax_bpi_lower", (6, 2, 6), {"epsilon": 0.26}, "H/24"),
        ("minimax_bpi_lower", (6, 2, 6), {"delta": 0.07}, "1/16"),
        ("rf_express", (2, 2, 2), {"epsilon": 1.1}, "ε ≤ 1"),
        ("bpi_ucbvi", (4, 2, 2), {"epsilon": 0.07}, "1/S²"),
        ("rf_ucrl", (2, 2, 2), {"epsilon": 1e9}, "logarithm"),
    ],
)
def test_a_failed_condition_is_named(name, size, inputs, condition):
    found = measure(sized(*size), name, **inputs)
    assert found.status == "not_applicable"
    assert condition in found.reason


def test_conditions_hold_at_their_limits():
    found = measure(sized(6, 2, 6), "minimax_bpi_lower", epsilon=0.25, delta=1 / 16)
    assert_exact(found, 6**3 * 6 * 2 * log(16) / 3456 / 0.25**2, 1e-12)
    assert found.value == found.lower
    assert measure(sized(10, 2, 2), "bpi_ucbvi", epsilon=0.01).status == "optimal"


def test_pce_where_concentrability_is_the_number_of_actions():
    S, A, H, L = 4, 3, 5, log(20)
    truth = (H**3 * L + S * H**4) * A / 0.1**2 + S**3 * A**2 * H**5 * (L + S) / 0.1
    assert_exact(measure(sized(S, A, H), "pce"), truth)


@pytest.mark.parametrize(
    ("target", "groups"), [([5, 5, 5], 1), ([0, 3, 24], 3), ([0.01, 0, 9], 4), ([0.5, 0.1, 0], 1)]
)
def test_covgame_on_a_bandit(target, groups):
    asked = np.count_nonzero(target)

    def enough(T):
        regret = 65536 * 3 * (log(4 * 3 / 0.05) + 6) * log(T + 1) ** 2
        return groups * asked * (3 * regret + 192 * log(3) + 24 * log(4 * T / 0.05)) + 1 <= T / 2

    low, high = 1, 10**15
    while high - low > 1:
        middle = (low + high) // 2
        low, high = (low, middle) if enough(middle) else (middle, high)
    found = measure(sized(1, 3, 1), "covgame", target=Target(np.array(target, float)))
    assert found.terms["burn_in"].lower <= high <= found.terms["burn_in"].upper
    assert found.terms["leading"].upper == pytest.approx(64 * groups * sum(target))
    assert_exact(found, 64 * groups * sum(target) + high)
