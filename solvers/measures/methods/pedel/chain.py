"""Brackets for a run of stages, from the last to the first, each begun from the one before.

Counted in steps to go, neighbouring stages often have nearly the same solution. So a stage first
tries the proofs of the last one that was searched, and is searched only if they leave it wider.
"""

from collections.abc import Generator, Iterator, Sequence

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
from phistar.solvers.measures.methods.pedel.stage import DesignProblem, Stage, StageEnds
from phistar.solvers.numerics.arrays import Floats

_CHAINS, _SHORTEST_CHAIN = 2, 12  # for the cores to share; in stages
# A stage's effort is 1 unless it is costly and weighs less than the mean. It divides the slacks.
_CHEAP = 100_000  # entries in a pass; below this, a stage gets more effort than its weight merits
_LEAST_EFFORT, _THOROUGH = 0.03, 0.25  # from the second, a stage gets κ and a mix of its own
_SMALL, _SMALL_SLACK = 600_000, 0.4  # entries in H passes, up to which slacks shrink by this
_DESIGN_SLACK, _MIX_PROGRESS = 0.03, 0.012
_SHARING_SLACK = 0.07  # by which a stage may be wider than the one whose proofs it shares
_SHARING_SPAN = 0.2  # the steps between the two, over the stage's number


def chains(problem: DesignProblem, stages: Sequence[int]) -> list[list[int]]:
    """Runs of about equal work, each from its last stage."""
    work = np.sqrt(problem.mdp.first_triple_of_stage[1:][list(stages)])
    count = min(_CHAINS, 1 + len(stages) // _SHORTEST_CHAIN)
    edges = work.cumsum().searchsorted(work.sum() * np.arange(1, count) / count)
    return [run[::-1].tolist() for run in np.split(np.array(stages), edges) if run.size]


def narrow_chain(
    problem: DesignProblem, chain: list[int], weights: Floats
) -> Iterator[dict[int, StageEnds]]:
    """The findings so far, by stage, in one dict that grows. `weights` guess the stages' values."""
    found: dict[int, StageEnds] = {}
    yield found
    for _ in _narrow(problem, chain, weights, found):
        yield found


def _narrow(
    problem: DesignProblem, chain: list[int], weights: Floats, found: dict[int, StageEnds]
) -> Iterator[None]:
    mdp, designs, mixes = problem.mdp, None, None
    small = mdp.horizon * mdp.pass_work(mdp.live_triples) <= _SMALL
    last, last_h, last_width, upper = StageEnds(), 0, 1.0, 0.0  # `upper` is of the stage before
    for stage in (Stage(problem, h) for h in chain):
        if not stage.counted.any():
            continue
        h, cheapness = stage.h, max(_CHEAP / mdp.pass_work(stage.triples.stop), 1.0)
        effort = np.clip(cheapness * max(weights[h], upper) / weights.mean(), _LEAST_EFFORT, 1.0)
        table = yield from levels(stage, effort >= _THOROUGH)
        found[h] = yield from _shared(stage, table, last)
        upper, widening = found[h].bracket.upper, _width(stage, found[h]) / last_width
        near = effort * (last_h - h) <= _SHARING_SPAN * h
        shares = near and effort * (widening - 1) <= _SHARING_SLACK
        if shares and not small:  # a small problem shares only mixes
            continue
        scale = (_SMALL_SLACK if small else 1.0) / effort
        designs = DesignSearch(stage, table, designs)
        designed = yield from designs.run(_DESIGN_SLACK * scale)
        # A design is the larger proof, so one more must be worth its size.
        if designed.bracket.upper * (1 + _DESIGN_SLACK * scale) < upper:
            found[h], upper = found[h] & designed, designed.bracket.upper
        if shares:
            continue
        if table.charged:
            patience, mixes = 1 if mixes and not small else 2, MixSearch(stage, mixes)
            proof = yield from mixes.run(_MIX_PROGRESS * scale, patience)
            found[h] &= StageEnds((yield from prove_mix(stage, proof)), proof)
        last, last_h, last_width = found[h], h, _width(stage, found[h])
        yield


def _width(stage: Stage, finding: StageEnds) -> float:
    """With the lower end that needs no proof."""
    singles = float(np.square(stage.problem.attained[stage.triples]).sum())
    return finding.bracket.upper / max(finding.bracket.lower, singles, 1e-300)


def _shared(stage: Stage, table: Levels, other: StageEnds) -> Generator[None, None, StageEnds]:
    """What another stage's proofs show of this one."""
    found = StageEnds()
    if other.below:
        found &= StageEnds((yield from prove_mix(stage, other.below)), below=other.below)
    if other.above and is_charged(other.above) == table.charged:
        found &= StageEnds(prove_design(stage, other.above, table), above=other.above)
    return found
