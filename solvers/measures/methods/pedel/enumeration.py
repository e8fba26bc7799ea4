"""Exact stages, for as long as the policies up to a stage are few enough to list.

A proof gives weights to some of the listed policies: for the design, and for the mix of columns.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from phistar.solvers.mdp.dynamic import row_spread
from phistar.solvers.mdp.network import Network
from phistar.solvers.measures.evaluation.proofs import Proof
from phistar.solvers.measures.methods.pedel.master import Master
from phistar.solvers.measures.methods.pedel.stage import (
    FAINT,
    LEAST_VISITS,
    MOST_POLICIES,
    DesignProblem,
    Finding,
    Stage,
    evidence,
    lower_bound,
    mixing_weights,
)
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.bracket import UNKNOWN, Bracket, is_closed
from phistar.solvers.numerics.compiled import kernel

KIND = "listed"
_MOST_ENTRIES = 20_000_000  # policies times the triples of one stage
_LARGEST_MASTER = 1000  # in triples or in policies, whichever are fewer; its cost is cubic
_MOST_ROUNDS = 200


class Listing(NamedTuple):
    """By policy up to a stage, on the triples that are not faint."""

    stage: Stage
    atoms: Floats  # p^π
    columns: Floats  # (q^π)²
    own: Floats  # in proportion to its value against itself: the best if no two share a triple


def listings(problem: DesignProblem) -> Iterator[Listing]:
    network = problem.mdp.network
    # One row for each distinct policy so far: its visits to the stage's nodes, and its gap.
    mass, spent = network.start[None, :], np.zeros(1)
    for h in range(problem.mdp.stage_starts.size):
        stage = Stage(problem, h)
        first = network.first_triple[network.first_node[h] : network.first_node[h + 1] + 1]
        first = first.astype(np.int64) - stage.triples.start
        options = np.where(mass > 0, np.diff(first), 1)
        with np.errstate(over="ignore"):
            counts = options.prod(axis=1, dtype=np.float64)
            if counts.sum() > min(MOST_POLICIES, _MOST_ENTRIES / stage.size):
                return
        parent = np.repeat(np.arange(counts.size), counts.astype(np.int64))
        # A policy's number among its siblings has one digit for each node: the action there.
        number = np.arange(parent.size) - np.searchsorted(parent, parent)
        place = np.cumprod(options, axis=1) // options
        actions = number[:, None] // place[parent] % options[parent]
        visits = np.zeros((parent.size, stage.size))
        np.put_along_axis(visits, first[:-1] + actions, mass[parent], axis=1)
        spent = spent[parent] + visits @ problem.gaps[stage.triples]
        discounted = stage.discounted(visits, spent)
        counted = discounted.max(axis=0) > FAINT
        own = discounted.sum(axis=1) * stage.discounted(np.ones((1, 1)), spent)[:, 0]
        yield Listing(stage, visits[:, counted], np.square(discounted[:, counted]), own)
        if h + 1 < problem.mdp.stage_starts.size:
            mass = _arrivals(network, h, visits)


def prove_listed(listing: Listing, proof: Proof) -> Bracket:
    """Place −1 is for all policies alike. With no places, each policy has its `own` weight."""
    stage, atoms, columns, own = listing
    if not atoms.size:
        return stage.proven(0.0, 0.0)

    def mean(rows: Floats, name: str) -> Floats:
        places = proof.indices(f"{name}_places", None, least=-1, below=len(rows))
        if not places.size:
            return np.asarray(own / own.sum() @ rows)
        weights = np.bincount(places + 1, mixing_weights(proof, name, places.size), len(rows) + 1)
        return np.asarray((weights[1:] + weights[0] / len(rows)) @ rows)

    mix, design = mean(columns, "mix"), mean(atoms, "design")
    if design.min() < LEAST_VISITS:
        return UNKNOWN
    lower = lower_bound(mix, mix / design / design, lambda prices: (atoms @ prices).max())
    return stage.proven(lower, float((columns @ (1 / design)).max()))


def narrow_first_stages(problem: DesignProblem, tolerance: float) -> Iterator[dict[int, Finding]]:
    """The findings so far, by stage, in one dict that grows."""
    found: dict[int, Finding] = {}
    yield found
    for listing in listings(problem):
        for finding in _narrow_stage(listing, tolerance):
            found[listing.stage.h] = finding
            yield found


def _narrow_stage(listing: Listing, tolerance: float) -> Iterator[Finding]:
    """Cutting planes: the master sees only the policies that have mattered so far."""

    def proved(design: tuple[Ints, Floats], mix: tuple[Ints, Floats]) -> Finding:
        names = "design_places", "design", "mix_places", "mix"
        proof = Proof(KIND, dict(zip(names, (*design, *mix), strict=True)))
        return Finding(prove_listed(listing, proof), *[evidence(proof)] * 2)

    _, atoms, columns, _ = listing
    nothing = np.zeros(0, np.int64), np.zeros(0)
    best = proved(nothing, nothing)
    yield best
    if not 0 < min(columns.shape) <= _LARGEST_MASTER:
        return
    first = np.unique(columns.argmax(axis=0))
    master = Master(columns[first], atoms.mean(axis=0), first)
    for _ in range(_MOST_ROUNDS):
        if is_closed(best.bracket.lower, best.bracket.upper, tolerance):
            return
        master.add_columns(columns)
        master.add_atoms(atoms)
        for _ in master.solve(max(tolerance / 8, (1 - 1 / best.width) / 100)):
            yield best
        best &= proved(master.atoms.by_label(), master.columns.by_label())
        yield best


@kernel
def _arrivals(network: Network, h: int, visits: Floats) -> Floats:
    """From rows of visits to the triples of stage h, those to the nodes of the next."""
    first_node, site, _, first_row, first_outcome, successor, probability, _ = network
    mass = np.empty((visits.shape[0], np.int64(first_node[h + 2] - first_node[h + 1])))
    arriving = np.zeros(first_row.size - 1)
    for policy in range(visits.shape[0]):
        column = 0
        for node in range(first_node[h], first_node[h + 1]):
            for row in range(first_row[site[node]], first_row[site[node] + 1]):
                if visits[policy, column] > 0:
                    begin, end = first_outcome[row], first_outcome[row + 1]
                    row_spread(successor, probability, begin, end, visits[policy, column], arriving)
                column += 1
        for i in range(mass.shape[1]):
            mass[policy, i] = arriving[site[first_node[h + 1] + i]]
            arriving[site[first_node[h + 1] + i]] = 0.0
    return mass
