"""How many episodes of a fixed policy meet a target with probability 1−δ.

An episode visits a triple at most once, so over N episodes its count is Binomial(N, p). With k the
visits that it needs, Σ P(count < k) ≤ δ proves N.

A tail is summed downwards from P(count = k−1). The ratios of its terms fall, so a geometric series
bounds those left out. The first term is in Stirling's form, which stays accurate at any N.
"""

import math
import sys
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from phistar.solvers.numerics.arrays import Floats, frozen
from phistar.solvers.numerics.compiled import inlined, kernel
from phistar.solvers.numerics.machine import ROUNDOFF

_EXACT = 1e-9  # how much of the sum may be bounded and not summed
_MOST_TERMS = 500
_ROUNDING = 1e-11  # relative, for Stirling's series and for a sum of that many products
_MOST_STEPS = 200
_LARGEST = sys.float_info.max / 16


class Tails(NamedTuple):
    episodes: float
    risk: float  # an upper bound on Σ P(count < k), over δ
    edge: Floats  # P(count = k−1), over δ


@dataclass(frozen=True, eq=False)
class BinomialCounts:
    """The counts of the triples that need visits."""

    chance: Floats  # p, or less; below 1
    needed: Floats  # k: whole and positive
    delta: float

    def least_episodes(self) -> float:
        """The least whole N that is proved, or inf if floating point holds none."""
        episodes, step = np.ceil(self.balance(math.inf, _EXACT)[0] - 1e-3), 1.0
        while episodes < _LARGEST and not self.tails(episodes, _EXACT).risk <= 1:
            episodes, step = np.ceil(episodes + max(step, step * ROUNDOFF * episodes)), 2 * step
        return float(episodes) if episodes < _LARGEST else math.inf

    def tails(self, episodes: float, precision: float) -> Tails:
        chance, needed = frozen(self.chance, np.float64), frozen(self.needed, np.float64)
        total, edge = _tails(chance, needed, float(episodes), math.log(self.delta), precision)
        return Tails(episodes, total * (1 + _ROUNDING + ROUNDOFF * chance.size), edge)

    def balance(self, guess: float, precision: float) -> tuple[float, Tails]:
        """About the real N at which the sum is δ, and the tails near it. Proves nothing."""
        with np.errstate(all="ignore"):
            low = float(self.needed.max()) - 1
            high = min(float((safe_means(self.needed, self.delta) / self.chance).max()), _LARGEST)
            episodes = guess if low < guess < high else high
            for _ in range(_MOST_STEPS):
                tails = self.tails(episodes, precision)
                excess = np.log(tails.risk)
                low, high = (low, episodes) if excess <= 0 else (episodes, high)
                # One more episode takes p·P(count = k−1) off each tail.
                episodes -= excess / np.log1p(-(self.chance @ tails.edge) / tails.risk)
                if excess**2 < precision:
                    break
                if not low < episodes < high:
                    episodes = math.sqrt(low + 1) * math.sqrt(high + 1) - 1
                if high - low <= 1e-4 + 8 * ROUNDOFF * high:
                    return high, tails
        return min(max(low, float(episodes)), high), tails


def safe_means(needed: Floats, delta: float) -> Floats:
    """Means at which Chernoff's bound gives each count an equal share of δ."""
    share = math.log(needed.size) - math.log(delta)
    return np.asarray(needed + share + math.sqrt(2 * share) * np.sqrt(share / 2 + needed))


@kernel
def _tails(
    chance: Floats, needed: Floats, episodes: float, log_delta: float, precision: float
) -> tuple[float, Floats]:
    """Upper bounds on Σ P(count < k) and on each P(count = k−1), both over δ."""
    edge = np.zeros(chance.size)
    total = 0.0
    for i in range(chance.size):
        p, short = chance[i], needed[i] - 1
        if episodes <= short:
            total += math.exp(-log_delta) * (1 + _ROUNDING)
            continue
        log_edge = _log_mass(short, episodes, p) - log_delta
        edge[i] = math.exp(log_edge)
        if short == 0:
            total += edge[i]
            continue
        odds = (1 - p) / p * (1 + 16 * ROUNDOFF)
        negligible = 1 / (edge[i] * chance.size)
        term, terms, rest = 1.0, 1.0, math.inf
        for j in range(_MOST_TERMS):
            ratio = (short - j) / (episodes - short + (j + 1)) * odds
            term *= ratio
            if ratio < 1 and (
                term <= precision * (terms + negligible) * (1 - ratio) or j == _MOST_TERMS - 1
            ):
                rest = term / (1 - ratio)
                break
            terms += term
        total += math.exp(min(log_edge + math.log(terms + rest), _ROUNDING - log_delta))
    return total, edge


@inlined
def _log_mass(count: float, episodes: float, p: float) -> float:
    """An upper bound on log P(Binomial(episodes, p) = count), for a count below the episodes."""
    if count == 0:
        return episodes * math.log1p(-p) * (1 - 16 * ROUNDOFF)
    mean, others = episodes * p, episodes - count
    hits = count * math.log(count / mean)
    misses = others * math.log1p((mean - count) / (episodes * (1 - p)))
    spread = 0.5 * math.log(2 * math.pi * count * (others / episodes))
    series = _stirling_rest(episodes) - _stirling_rest(count) - _stirling_rest(others)
    rounding = 16 * ROUNDOFF * (abs(hits) + abs(misses) + mean + count)
    return series - spread - hits - misses + rounding


@inlined
def _stirling_rest(n: float) -> float:
    """log n! − log(√(2πn)·(n/e)ⁿ), within 1e-12."""
    if n < 20:
        return math.lgamma(n + 1) - (n + 0.5) * math.log(n) + n - 0.5 * math.log(2 * math.pi)
    square = 1 / (n * n)
    return (1 / 12 - square * (1 / 360 - square / 1260)) / n
