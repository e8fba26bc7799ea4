"""Proofs for the asymptotic bound: pairs of policies by climbing, then each π̂'s game exactly."""

import math
from collections.abc import Iterator

import numpy as np

from phistar.solvers.flow.covering.game import Game
from phistar.solvers.flow.covering.rows import stacked
from phistar.solvers.mdp.dynamic import optimal_values
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.asymptotic import Contest
from phistar.solvers.measures.methods.confusions.shifts import greedy_flow
from phistar.solvers.measures.methods.pedel.master import Master
from phistar.solvers.numerics.arrays import Floats, Ints

_WORK = 4e7  # entries read by one pass, times the pairs tried
_MOST_ROUNDS, _PAIRS_A_ROUND, _CLIMBS = 40, 8, 4
_MOST_ENTRIES = 4_000_000  # of the pairs that are kept, counted by triple
_LARGEST_MASTER = 1000  # in triples; its cost is cubic
_MOST_CUTS = 200


def narrow_asymptotic(contest: Contest, tolerance: float) -> Iterator[list[Proof]]:
    """Ever better proofs. The same list is yielded again while there is no news."""
    proofs: list[Proof] = []
    yield proofs
    for pairs in _pairs(contest):
        proofs = [pairs] if pairs else proofs
        yield proofs
    if contest.listed is None or min(contest.listed.shape) > _LARGEST_MASTER:
        return
    found, design, least = list(proofs), [], math.inf
    for count, recommended in enumerate(contest.recommendable.tolist(), 1):
        master, rivals = _master(contest, recommended)
        for _ in _solve(contest, master, rivals, tolerance, least):
            yield proofs
        whose = {"recommended": np.array(recommended)}
        policies, weights = master.columns.by_label()
        mix = {"policies": policies, "weights": weights / weights.sum(), "design": master.design}
        found.append(Proof("rivals", whose | mix))
        if (upper := float((rivals @ (1 / master.design)).max())) < least:
            least, design = upper, [Proof("design", whose | {"policy": master.design})]
        if count & (count - 1) == 0 or count == contest.recommendable.size:
            proofs = found + design
        yield proofs


def _pairs(contest: Contest) -> Iterator[Proof | None]:
    mdp, random = contest.mdp, np.random.default_rng(0)
    game, size = Game(mdp.network), mdp.live_triples
    rounds = min(_MOST_ROUNDS, 4 + size // 4, 2 + int(_WORK / _PAIRS_A_ROUND / mdp.pass_work(size)))
    pool: list[tuple[Ints, tuple[Ints, Floats]]] = []
    best, proof = 0.0, None
    for round_ in range(1, rounds + 1):
        for _ in range(_PAIRS_A_ROUND):
            apart = random.standard_normal(size) * game.visits ** random.uniform(0.5, 1)
            if pool and random.random() < 0.5:
                one, two = map(
                    contest.visits,
                    pool[random.choice(game.weights.size, p=game.weights / game.weights.sum())][0],
                )
                apart = (two - one) * random.lognormal(0, random.random(), size)
            with np.errstate(all="ignore"):
                actions = _climb(contest, apart, game.visits, random.lognormal(1, 2))
            column = contest.pair_column(actions)
            if (triples := np.flatnonzero(column)).size:
                pool.append((actions, (triples, column[triples])))
                game.weights = np.append(game.weights, 0.5 / len(pool))
            yield None
        if not pool:
            continue
        columns = stacked([column for _, column in pool])
        for _ in range(3):
            design = game.play(columns)[0]
            yield None
        game.visits = (game.visits + design) / 2
        order = np.argsort(-game.weights)[: max(_MOST_ENTRIES // size, 8)]
        order = order[game.weights[order] > 1e-4]
        pool, game.weights = (
            [pool[j] for j in order],
            game.weights[order] / game.weights[order].sum(),
        )
        mix = np.zeros(size)
        for weight, (_, (triples, entries)) in zip(game.weights, pool, strict=True):
            mix[triples] += weight * entries
        if (worth := contest.worth_at_least(mix, design)) > best:
            arrays = {"actions": np.array([actions for actions, _ in pool]), "design": design}
            best, proof = worth, Proof("pairs", arrays | {"weights": game.weights.copy()})
        if round_ & (round_ - 1) == 0:
            yield proof
    yield proof


def _climb(contest: Contest, apart: Floats, visits: Floats, boldness: float) -> Ints:
    """Each policy answers the reward that would tell the last two apart. Returns their actions."""
    mdp, gaps = contest.mdp, contest.gaps.scaled
    first = mdp.network.first_triple[:-1]
    margin = boldness * (contest.epsilon + float(np.median(gaps)))
    actions = np.zeros((2, first.size), np.int64)
    for _ in range(_CLIMBS):
        slope = apart * np.square(contest.weights) / visits
        if not 0 < (length := slope @ apart) < np.inf:
            break
        flows = []
        for side, sign in enumerate((-1, 1)):
            values, policy = optimal_values(mdp.network, sign * margin / length * slope - gaps)
            flows.append(greedy_flow(mdp.network, values, policy))
            if (chosen := np.flatnonzero(policy)).size == first.size:
                actions[side] = chosen - first
        if (flows[0] == flows[1]).all():
            margin *= 30
        else:
            apart = flows[1] - flows[0]
            margin = float((flows[0] + flows[1]) @ gaps) + 2 * contest.epsilon
    return actions


def _master(contest: Contest, recommended: int) -> tuple[Master, Floats]:
    assert contest.listed is not None
    rivals = contest.columns(contest.listed, contest.listed[recommended], -1, -1)
    first = np.unique(rivals.argmax(axis=0))
    return Master(rivals[first], contest.listed.mean(axis=0), first), rivals


def _solve(
    contest: Contest, master: Master, rivals: Floats, tolerance: float, enough: float
) -> Iterator[None]:
    """One π̂'s game by cutting planes, until it is closed or known to be worth `enough`."""
    assert contest.listed is not None
    width = 1.0
    for _ in range(_MOST_CUTS if rivals.any() else 0):
        master.add_columns(rivals)
        master.add_atoms(contest.listed)
        yield from master.solve(max(tolerance / 16, width / 100))
        lower = contest.worth_at_least(master.mix, master.design)
        upper = float((rivals @ (1 / master.design)).max())
        width = 1 - lower / upper
        if lower >= (1 - tolerance / 2) * min(upper, enough):
            return
