"""Proofs for the asymptotic bound: pairs of policies by climbing, then each π̂'s game exactly."""

import math
from collections.abc import Generator, Iterator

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
        game = _Recommendation(contest, recommended)
        for _ in game.solve(tolerance, least):
            yield proofs
        found += game.rivals()
        if game.upper < least:
            least, design = game.upper, [game.design()]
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


class _Recommendation:
    """One π̂'s game, by cutting planes: the master sees only the policies that have mattered."""

    def __init__(self, contest: Contest, recommended: int) -> None:
        assert contest.listed is not None
        self._contest, self._recommended, self._atoms = contest, recommended, contest.listed
        self._columns = contest.columns(self._atoms, self._atoms[recommended], -1, -1)
        self._design, self._mix = self._atoms.mean(axis=0), self._columns.mean(axis=0)
        self.upper = contest.worth_at_most(recommended, self._design)

    def solve(self, tolerance: float, enough: float) -> Generator[None, None, None]:
        """Until it is closed, or known to be worth `enough`."""
        columns, contest = self._columns, self._contest
        if not columns.any():
            return
        master, lower = Master(columns[np.unique(columns.argmax(axis=0))], self._design), 0.0
        for _ in range(_MOST_CUTS):
            master.add_columns(columns)
            master.add_atoms(self._atoms)
            yield from master.solve(max(tolerance / 16, (1 - lower / self.upper) / 100))
            self._design, self._mix = master.design, master.mix
            lower = contest.worth_at_least(self._mix, self._design)
            self.upper = contest.worth_at_most(self._recommended, self._design)
            if lower >= (1 - tolerance / 2) * min(self.upper, enough):
                return

    def design(self) -> Proof:
        return Proof("design", {"recommended": np.array(self._recommended), "policy": self._design})

    def rivals(self) -> list[Proof]:
        """The master's mix, written as one of few policies."""
        from scipy.optimize import nnls

        total = self._mix @ (1 / self._design)
        if not total > 0:
            return []
        shares = np.column_stack(
            (self._columns / (total * self._design), np.ones(len(self._columns)))
        )
        weights = nnls(shares.T, np.append(self._mix / (total * self._design), 1), maxiter=10**5)[0]
        policies = np.flatnonzero(weights)
        arrays = {
            "recommended": np.array(self._recommended),
            "policies": policies,
            "design": self._design,
        }
        return [Proof("rivals", arrays | {"weights": weights[policies] / weights.sum()})]
