"""Proofs for the asymptotic bound: pairs of policies by local search, then each game exactly."""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.flow.design import spread_design
from phistar.solvers.flow.design_master import LARGEST_MASTER, cutting_planes
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.asymptotic import AllocationGame
from phistar.solvers.measures.methods.deterministic import greedy_actions, visits_of
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.columns import stacked, times

_WORK = 4e7  # entries read by one pass, times the pairs tried
_MOST_ROUNDS, _PAIRS, _UPDATES = 40, 8, 30  # a round tries these pairs, then updates the design
_STEPS = 4  # of the local search for a pair
_MOST_ENTRIES = 4_000_000  # of the pairs that are kept, counted by triple
_LEAST_WEIGHT = 1e-4  # of a pair that is kept


def narrow_asymptotic(game: AllocationGame, tolerance: float) -> Iterator[list[Proof]]:
    """Ever better proofs. The same list is yielded again while there is no news."""
    proofs: list[Proof] = []
    yield proofs
    for pairs in _search_pairs(game):
        yield (proofs := [pairs] if pairs else proofs)
    if (listed := game.listed) is None or min(listed.shape) > LARGEST_MASTER:
        return
    found, design, least = list(proofs), [], math.inf
    for count, candidate in enumerate(game.candidates.tolist(), 1):
        columns = game.columns(listed, listed[candidate], -1, -1)
        for master in cutting_planes(columns, listed, tolerance / 2, least):  # noqa: B007
            yield proofs
        assert master
        whose, rivals = {"candidate": np.array(candidate)}, master.columns
        mix = {"policies": rivals.labels, "weights": rivals.weights / rivals.weights.sum()}
        found.append(Proof("rivals", whose | mix | {"design": master.design}))
        if (upper := float((columns @ (1 / master.design)).max())) < least:
            least, design = upper, [Proof("design", whose | {"policy": master.design})]
        if count.bit_count() == 1 or count == game.candidates.size:  # each new list is checked
            proofs = found + design
        yield proofs


def _search_pairs(game: AllocationGame) -> Iterator[Proof | None]:
    """Column generation. A pair starts from a random direction, or from one of the pool."""
    network, size, random = game.mdp.network, game.mdp.live_triples, np.random.default_rng(0)
    rounds = min(_MOST_ROUNDS, 4 + size // 4, 2 + int(_WORK / _PAIRS / game.mdp.pass_work(size)))
    design, typical = spread_design(network), game.epsilon + float(np.median(game.gaps.scaled))
    pool: list[tuple[Ints, tuple[Ints, Floats]]] = []  # actions, and their column
    visits, weights, best, proof = design.occupancy.copy(), np.zeros(0), 0.0, None
    for round_ in range(1, rounds + 1):
        for _ in range(_PAIRS):
            if pool and random.random() < 0.5:
                parent, _ = pool[random.choice(weights.size, p=weights / weights.sum())]
                apart = visits_of(network, parent[1]) - visits_of(network, parent[0])
                apart[apart != 0] *= random.lognormal(0, random.random(), np.count_nonzero(apart))
            else:
                apart = random.standard_normal(size) * visits ** random.uniform(0.5, 1)
            with np.errstate(all="ignore"):
                actions, column = _local_search(
                    game, apart, visits, random.lognormal(1, 2) * typical
                )
            if (triples := np.flatnonzero(column)).size:
                pool.append((actions, (triples, column[triples])))
                weights = np.append(weights, 0.5 / len(pool))
            yield None
        if not pool:
            continue
        columns = stacked([column for _, column in pool])
        design.update(columns, weights, _UPDATES)
        visits = (visits + design.occupancy) / 2
        kept = np.argsort(-weights)[: max(_MOST_ENTRIES // size, _PAIRS)]
        kept = kept[weights[kept] > _LEAST_WEIGHT]
        mix = times(columns, weights * np.isin(np.arange(weights.size), kept), size)
        pool, weights = [pool[j] for j in kept], weights[kept]
        if (worth := game.worth_at_least(mix / weights.sum(), design.occupancy)) > best:
            arrays = {"actions": np.array([own for own, _ in pool]), "weights": weights.copy()}
            best, proof = worth, Proof("pairs", arrays | {"design": design.occupancy.copy()})
        yield proof if round_.bit_count() == 1 else None  # each new proof is checked
    yield proof


def _local_search(
    game: AllocationGame, apart: Floats, design: Floats, margin: float
) -> tuple[Ints, Floats]:
    """The actions and the column of a pair, from guesses of p^π − p^π' and of its denominator.

    In each step, the two policies are best responses to the gradient of the last pair's value.
    """
    network, gaps, scale = game.mdp.network, game.gaps.scaled, np.square(game.weights) / design
    actions, one, other = np.zeros((2, network.site.size), np.int64), 0 * gaps, 0 * gaps
    for _ in range(_STEPS):
        gradient = apart * scale
        if not 0 < (norm := gradient @ apart) < np.inf:
            break
        gradient *= margin / norm
        actions[:] = [greedy_actions(network, own - gaps) for own in (-gradient, gradient)]
        one, other = (visits_of(network, own) for own in actions)
        if np.array_equal(apart, other - one):
            break
        if np.array_equal(one, other):
            margin *= 30  # until the reward outweighs a gap
        else:
            apart, margin = other - one, float((one + other) @ gaps) + 2 * game.epsilon
    return actions, game.columns(one, other, 1, -1)
