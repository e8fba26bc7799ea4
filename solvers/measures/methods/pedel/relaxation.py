"""A stage's upper end, from a design and two multipliers.

Let c(x) be the least that the episodes through a triple spend of the gap, if they are a share x of
all. No episode is counted twice, so Σ c(q) ≤ ε'. For any κ ≥ 0, give each triple the rate
a = max over x ≤ U of x/ρ − κ·c(x)/x. Then Σ q²/ρ ≤ Σ a·q + κ·ε', which is linear in q, and for any
ν ≥ 0 at most (κ + ν)·ε' + V*(a − ν·Δ). With κ = 0 every triple is rated as if it had the whole
budget to itself, which is several times too much where a policy spreads over many.
"""

import math
from collections.abc import Generator
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.budget import DEAREST
from phistar.solvers.mdp.path_gaps import LEVELS, arrival_surplus
from phistar.solvers.measures.evaluation.proofs import Proof, Refuted
from phistar.solvers.measures.methods.pedel.stage import Stage
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket
from phistar.solvers.numerics.lanes import LANES

KIND = "design"
_RARITY, _RAREST = 100, 2000  # in a proof, an action of rarity k has weight exp(−k/100)
_TOP_LEVEL = 1.5  # times the gap that a typical triple's episodes can afford
# Around a proof's multipliers, a fixed lattice is tried in one pass, as stages share the proof.
_CHARGES = np.exp(0.12 * np.sinh(np.linspace(-2.2, 2.2, 8)))
_PRICES = np.exp(0.12 * np.sinh(np.linspace(-2.5, 2.5, LANES)))[np.arange(LANES) * 9 % LANES]


class Levels(NamedTuple):
    """The ends of the pieces on which c is linear: rows of x up to U, and of c(x)/x or less."""

    visits: Floats
    gaps: Floats

    @property
    def charged(self) -> bool:
        return len(self.visits) > 1


def levels(stage: Stage, charged: bool) -> Generator[None, None, Levels]:
    """Pauses after each pass. Unless `charged`, which is for κ > 0, it needs none, and c is 0."""
    reach, weights = stage.reach, np.square(stage.reach)
    if not charged or not weights.any():
        return Levels(reach[None, :], np.zeros((1, stage.size)))
    typical = math.exp(np.average(np.log(reach + ~stage.counted), weights=weights))
    step = _TOP_LEVEL * stage.budget / typical / LEVELS
    first, end = stage.network.first_node[-2:].tolist()
    surplus = np.zeros((LEVELS + 1, end - first))
    mdp = stage.problem.mdp
    order = mdp.node_component[first:end].argsort(kind="stable")  # a pass skips the others
    for begin in range(0, order.size, LANES):
        own = order[begin : begin + LANES]
        surplus[1:, own] = arrival_surplus(stage.network, stage.gaps, step, first + own)
        yield
    surplus = surplus[:, mdp.triple_node[stage.triples] - first] * (1 + 4 * mdp.rounding)
    # c(x)/step ≥ k·x − surplus[k], and on each such line a rate is largest at an end.
    top = np.where(stage.counted, reach, 1.0)
    ends = np.maximum.accumulate(np.vstack((np.diff(surplus, axis=0), top)), axis=0)
    ends = np.clip(ends, 1e-9 * top, top)
    lines = np.minimum(np.arange(LEVELS + 2)[:, None], (ends < top).sum(axis=0))
    at = np.take_along_axis(surplus, lines, axis=0)
    mean = np.minimum(lines[:-1] - at[:-1] / ends, lines[1:] - at[1:] / ends)
    return Levels(ends * stage.counted, step * np.maximum(mean, 0.0) + stage.gaps[stage.triples])


def design_proof(stage: Stage, policy: Floats, multipliers: Floats, charged: bool) -> Proof:
    rarity = np.minimum(np.round(-_RARITY * np.log(policy)), _RAREST).astype(np.uint16)
    arrays = {"stage": np.array(stage.h), "rarity": rarity, "multipliers": multipliers}
    return Proof(KIND, arrays | {"charged": np.array(int(charged))})


def is_charged(proof: Proof) -> bool:
    return bool(proof.indices("charged", below=2))


def multiplier_unit(stage: Stage, inverse: Floats) -> float:
    """A typical U²/ρ over ε', so that neighbouring stages have like multipliers."""
    weights = np.square(stage.reach)
    return float(weights * inverse @ weights / (weights.sum() + 1e-300)) / stage.budget


def prove_design(stage: Stage, proof: Proof, table: Levels) -> Bracket:
    """`rarity` is of the last triples up to its stage; before those, the design is uniform."""
    made_for, rarity = stage.origin(proof), proof.numbers("rarity", None, most=_RAREST)
    if not 0 < rarity.size <= made_for.triples.stop:
        raise Refuted("In its design proof, rarity has the wrong shape.")
    multipliers = proof.numbers("multipliers", 2, most=1e100)
    inverse = stage.inverse_visits(stage.shifted(made_for, np.exp(rarity / -_RARITY), 1.0))
    if inverse is None:
        return UNKNOWN
    up, down = 1 + stage.rounding, 1 - stage.rounding
    with np.errstate(over="ignore"):
        centre = multipliers * min(multiplier_unit(stage, inverse), DEAREST)
        charge, price = (
            np.minimum(x * y, DEAREST) for x, y in zip(centre, (_CHARGES, _PRICES), strict=True)
        )
        rates = up * table.visits * inverse - down * charge[:, None, None] * table.gaps
        rates, charge = (
            x.repeat(LANES // charge.size, axis=0) for x in (rates.max(axis=1, initial=0.0), charge)
        )
        gain, cost, _ = stage.respond(rates, price)
        bounds = np.maximum(up * gain - down * price * cost, 0.0) + (charge + price) * stage.budget
    return stage.proven(upper=float(bounds.min()))
