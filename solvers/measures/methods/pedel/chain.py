"""Brackets for a run of stages, from the last to the first, each begun from the one before.

Counted in steps to go, neighbouring stages often have nearly the same solution. So a stage first
tries the proofs of the last one that was searched, and is searched only if they leave it wider.
"""

from collections.abc import Iterator, Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from phistar.solvers.measures.methods.pedel.climbing import Climbing
from phistar.solvers.measures.methods.pedel.designing import Designing
from phistar.solvers.measures.methods.pedel.mixes import prove_mix
from phistar.solvers.measures.methods.pedel.relaxation import is_charged, levels, prove_design
from phistar.solvers.measures.methods.pedel.stage import Finding, Problem, Stage, evidence
from phistar.solvers.numerics.arrays import Floats

_MOST_CHAINS, _SHORTEST_CHAIN = 4, 12
_CHEAP = 150_000  # entries in a pass, up to which a stage of average weight gets full effort
_LEAST_EFFORT = 0.25  # for climbs and charges; the slacks below are divided by at least this
_DESIGN_SLACK = 0.04
_CLIMBING_PROGRESS = 0.015
_SHARING_SLACK = 0.04  # by which a stage may be wider than the one whose proofs it shares
_SHARING_SPAN = 0.1  # times the stage
_FOREIGN = 3.0  # if those proofs leave it this much wider, its search starts anew


class _Searched(NamedTuple):
    stage: Stage
    finding: Finding
    designing: Designing
    climbing: Climbing


def chains(
    problem: Problem, stages: Sequence[int], weights: Floats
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


def narrow_chain(problem: Problem, chain: list[tuple[int, float]]) -> Iterator[dict[int, Finding]]:
    """The findings so far, by stage, in one dict that grows."""
    found: dict[int, Finding] = {}
    yield found
    for _ in _narrow(problem, chain, found):
        yield found


def _narrow(
    problem: Problem, chain: list[tuple[int, float]], found: dict[int, Finding]
) -> Iterator[None]:
    last: _Searched | None = None
    for h, effort in chain:
        stage, thorough, ease = (
            Stage(problem, h),
            effort >= _LEAST_EFFORT,
            1 / max(effort, _LEAST_EFFORT),
        )
        found[h] = Finding()
        if not stage.counted.any():
            continue
        table = yield from levels(stage, thorough)
        if last and (above := last.finding.above) and (below := last.finding.below):
            if is_charged(above()) == thorough:
                lower = yield from prove_mix(stage, last.stage, below())
                found[h] = Finding(
                    lower & prove_design(stage, last.stage, above(), table), below, above
                )
                widening = found[h].width / last.finding.width
                near = last.stage.h - h <= _SHARING_SPAN * ease * h
                if near and widening <= 1 + _SHARING_SLACK * ease:
                    continue
                if widening > _FOREIGN:
                    last = None
        own = Finding()
        designing = Designing(stage, table, last and last.designing)
        for own in designing.play(_DESIGN_SLACK * ease):
            found[h] &= own
            yield
        climbing = Climbing(stage, last and last.climbing)
        proof = yield from climbing.climb(_CLIMBING_PROGRESS * ease if thorough else None)
        own &= Finding((yield from prove_mix(stage, stage, proof)), evidence(proof))
        found[h] &= own
        last = _Searched(stage, own, designing, climbing)
        yield
