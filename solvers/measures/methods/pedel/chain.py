"""Brackets for a run of stages, from the last to the first, each begun from the one before.

Counted in steps to go, neighbouring stages often have nearly the same solution. So a stage first
tries the proofs of the last one that was searched, and is searched only if they leave it wider.
"""

import math
from collections.abc import Generator, Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phistar.solvers.measures.methods.pedel.design_search import DesignSearch
from phistar.solvers.measures.methods.pedel.mix_search import MixSearch
from phistar.solvers.measures.methods.pedel.mixes import prove_mix
from phistar.solvers.measures.methods.pedel.relaxation import (
    Levels,
    is_charged,
    levels,
    prove_design,
)
from phistar.solvers.measures.methods.pedel.stage import DesignProblem, Finding, Stage
from phistar.solvers.numerics.arrays import Floats

_MOST_CHAINS, _SHORTEST_CHAIN = 4, 12
_CHEAP = 100_000  # entries in a pass, up to which a stage of average weight gets full effort
_TINY = 20_000  # entries in a pass; costlier climbs must gain more to go on
_SMALL, _SMALL_EASE = 600_000, 0.4  # entries in H passes, up to which slacks shrink by this
_WIDE = 2.0  # a tiny stage that is wider than this is given longer
_LEAST_EFFORT = 0.25  # for climbs and charges; the slacks below are divided by at least this
_DESIGN_SLACK = 0.03
_CLIMBING_PROGRESS = 0.01
_SHARING_SLACK = 0.07  # by which a stage may be wider than the one whose proofs it shares
_SHARING_SPAN = 0.1  # times the stage
_FOREIGN = 3.0  # if those proofs leave it this much wider, its search starts anew


class _Searched(NamedTuple):
    h: int
    finding: Finding
    designing: DesignSearch
    climbing: MixSearch


def chains(
    problem: DesignProblem, stages: Sequence[int], weights: Floats
) -> list[list[tuple[int, float]]]:
    """Runs of about equal work, of stages with the effort that their `weights` in the sum merit."""
    if not stages:
        return []
    mdp = problem.mdp
    work = np.array([mdp.pass_work(mdp.first_triple_of_stage[h + 1]) for h in stages])
    relative = weights[stages] / (weights.mean() + 1e-300)
    effort = np.minimum(relative * np.maximum(_CHEAP / work, 1.0), 1.0)
    done = np.cumsum(np.sqrt(work) * np.maximum(effort, _LEAST_EFFORT**2))
    count = min(_MOST_CHAINS, -(-len(stages) // _SHORTEST_CHAIN))
    edges = np.unique(np.searchsorted(done, np.linspace(0, done[-1], count + 1), side="right"))
    planned = list(zip(stages, effort.tolist(), strict=True))
    return [planned[begin:end][::-1] for begin, end in pairwise(edges)]


def narrow_chain(
    problem: DesignProblem, chain: list[tuple[int, float]]
) -> Iterator[dict[int, Finding]]:
    """The findings so far, by stage, in one dict that grows."""
    found: dict[int, Finding] = {}
    yield found
    for _ in _narrow(problem, chain, found):
        yield found


def _narrow(
    problem: DesignProblem, chain: list[tuple[int, float]], found: dict[int, Finding]
) -> Iterator[None]:
    last: _Searched | None = None
    mdp = problem.mdp
    care = _SMALL_EASE if mdp.horizon * mdp.pass_work(mdp.live_triples) <= _SMALL else 1.0
    for h, effort in chain:
        stage, thorough = Stage(problem, h), effort >= _LEAST_EFFORT
        ease = 1 / max(effort, _LEAST_EFFORT)
        if not stage.counted.any():
            continue
        table = yield from levels(stage, thorough)
        found[h] = shared = (yield from _shared(stage, table, last.finding)) if last else Finding()
        widening = shared.width / last.finding.width if last else math.inf
        last = last if widening <= _FOREIGN else None
        near = last is not None and last.h - h <= _SHARING_SPAN * ease * h
        sharing = near and widening <= 1 + _SHARING_SLACK * ease
        if sharing and care == 1:  # in a small problem, only the mix is shared
            continue

        designing = DesignSearch(stage, table, last.designing if last else None)
        slack = _DESIGN_SLACK * ease * care
        designed = yield from designing.run(slack)
        # A design is the larger proof, so one more must be worth its size.
        if designed.bracket.upper * (1 + slack) < shared.bracket.upper:
            found[h] &= designed
        if last and sharing:
            last = last._replace(designing=designing)
            continue
        climbing = MixSearch(stage, last.climbing if last else None)
        cost = mdp.pass_work(stage.triples.stop) / _TINY
        progress = _CLIMBING_PROGRESS * care * max(ease, min(cost, 1 / _LEAST_EFFORT))
        wanted = found[h].bracket.upper / _WIDE if cost <= 1 else 0.0
        proof = yield from climbing.run(progress if thorough else None, wanted)
        found[h] &= Finding((yield from prove_mix(stage, proof)), proof)
        last = _Searched(h, found[h], designing, climbing)
        yield


def _shared(stage: Stage, table: Levels, other: Finding) -> Generator[None, None, Finding]:
    """What another stage's proofs show of this one."""
    found = Finding()
    if other.below:
        found &= Finding((yield from prove_mix(stage, other.below)), below=other.below)
    if other.above and is_charged(other.above) == table.charged:
        found &= Finding(prove_design(stage, other.above, table), above=other.above)
    return found
