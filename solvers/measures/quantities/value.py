"""V*, for rewards of any sign and size."""

import math
import sys
from collections.abc import Iterator
from fractions import Fraction

import numpy as np

from phistar.solvers.mdp.dynamic import optimal_values, start_value
from phistar.solvers.mdp.log_visits import reached_by
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.rewards import final_rewards
from phistar.solvers.mdp.table import ENDS
from phistar.solvers.measures.evaluation.context import Context
from phistar.solvers.measures.evaluation.plan import REWARD, Estimate, Plan, Refinement, quantity
from phistar.solvers.numerics.arrays import Bools, Floats
from phistar.solvers.numerics.bracket import Bracket, is_closed

_UNDERFLOW = 1e-300  # more than a pass can lose to it, beside a largest reward near 1
_LARGEST = Fraction(sys.float_info.max)
_EXACT_BITS = 2 * 10**8  # of all the fractions together; some seconds of work


@quantity(
    label="optimal value",
    symbol=r"V^\star",
    formula="V* = max_π Σ p_h^π(s,a)·r_h(s,a)",
    meaning="The best expected return of an episode.",
    unit=REWARD,
    source="Backward induction",
    depends_on=("rewards",),
    least=-math.inf,
)
def optimal_value(context: Context) -> Plan:
    tolerance = context.inputs.tolerance
    task = context.task(("value", tolerance), _narrow_value(context.mdp, tolerance))
    why_open = "The rewards cancel to within rounding error, in an MDP too large for fractions."
    yield Refinement((task,), lambda: Estimate(task.latest, why_open=why_open))


def _narrow_value(mdp: MDP, tolerance: float) -> Iterator[Bracket]:
    """Floating point first. Where rewards cancel, no rounded bracket can close: then fractions."""
    assert mdp.rewards is not None
    network = mdp.network
    exponent = math.frexp((np.abs(mdp.rewards) + mdp.reward_error).max())[1]
    rewards = np.ldexp(mdp.rewards, -exponent)
    # Rounding is outweighed by moving each reward in proportion to its size.
    moved = 2 * mdp.rounding * np.abs(rewards) + 2 * np.ldexp(mdp.reward_error, -exponent)
    low, _ = optimal_values(network, rewards - moved)
    high, high_q = optimal_values(network, rewards + moved)
    rarest = min(network.probability.min(initial=1.0), network.start.min())
    sizes = np.abs(np.concatenate((low, high)))
    smallest = sizes.min(where=sizes > 0, initial=1.0) * rarest
    faint = smallest < _UNDERFLOW or (np.abs(rewards) < _UNDERFLOW)[mdp.rewards != 0].any()
    lost = _UNDERFLOW if faint else 0.0
    ends = start_value(network, low) - lost, start_value(network, high) + lost
    bracket = _enclosing(*(Fraction(end) * Fraction(2) ** exponent for end in ends))
    yield bracket
    if not is_closed(bracket.lower, bracket.upper, tolerance):
        contenders = high_q + 2 * lost >= low[mdp.triple_node]
        visited = reached_by(mdp, contenders)
        for value in _exact_value(mdp, visited):
            yield bracket if value is None else _enclosing(value, value)


def _exact_value(mdp: MDP, visited: Bools) -> Iterator[Fraction | None]:
    """Backward induction over the `visited` triples, from the table as given; None until it ends.

    Each number is read as the decimal that prints as it, so that 0.1 + 0.2 − 0.3 is 0.
    """
    table, discount = mdp.table, _decimal(mdp.table.discount)
    final = None if table.terminal_reward is None else final_rewards(table)
    stage, bits = -1, 0
    values: dict[int, Fraction] = {}
    later: dict[int, Fraction] = {}
    for triple in np.flatnonzero(visited)[::-1]:
        if mdp.triple_stage[triple] != stage:
            stage, values, later = mdp.triple_stage[triple], {}, values
        row = mdp.table_row[mdp.triple_row[triple]]
        outcomes = slice(*table.first_outcome[row : row + 2])
        masses, after = table.probability[outcomes], []
        if stage < mdp.horizon - 1:
            following = table.next_state[outcomes].tolist()
            after = [Fraction(0) if state == ENDS else later[state] for state in following]
        elif final is not None:
            after = list(map(_decimal, final[outcomes]))
        if table.outcome_reward is None:
            value = _decimal(_at_stage(table.reward, stage)[row])
        else:
            value = _mean(
                list(map(_decimal, _at_stage(table.outcome_reward, stage)[outcomes])), masses
            )
        value += discount * _mean(after, masses)
        bits += masses.size * (500 + value.denominator.bit_length())
        state = int(table.state[row])
        values[state] = max(value, values.get(state, value))
        if bits > _EXACT_BITS:
            return
        yield None
    first = [values[state] for state in table.start_state.tolist()]
    yield _mean([*first, Fraction(0)], np.append(table.start_mass, table.start_lost))


def _at_stage(rewards: Floats | None, stage: int) -> Floats:
    assert rewards is not None
    return rewards if rewards.ndim == 1 else rewards[stage]


def _mean(values: list[Fraction], masses: Floats) -> Fraction:
    if not any(values):
        return Fraction(0)
    weights = [_decimal(mass) for mass in masses]
    total = sum(weight * value for weight, value in zip(weights, values, strict=True))
    return total / sum(weights, Fraction(0))


def _decimal(number: float) -> Fraction:
    return Fraction(repr(float(number)))


def _enclosing(low: Fraction, high: Fraction) -> Bracket:
    return Bracket(0.0 - _float_above(-low), _float_above(high))


def _float_above(number: Fraction) -> float:
    nearest = float(max(-_LARGEST, min(number, _LARGEST)))
    return nearest if nearest >= number else math.nextafter(nearest, math.inf)
