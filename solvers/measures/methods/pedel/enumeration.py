"""Exact stages, for as long as the policies up to a stage are few enough to list."""

from collections.abc import Iterator

import numpy as np

from phistar.solvers.mdp.dynamic import row_spread
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network
from phistar.solvers.measures.methods.pedel.master import Master
from phistar.solvers.measures.methods.pedel.stage import FAINT, MOST_POLICIES, Stage, lower_bound
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket, is_closed
from phistar.solvers.numerics.compiled import kernel

_MOST_ENTRIES = 20_000_000  # policies times the triples of one stage
_LARGEST_MASTER = 1000  # in triples or in policies, whichever are fewer; its cost is cubic
_MOST_ROUNDS = 200


def narrow_first_stages(
    mdp: MDP, gaps: Floats, budget: float, tolerance: float
) -> Iterator[dict[int, Bracket]]:
    """The brackets so far, by stage, in one dict that grows."""
    found: dict[int, Bracket] = {}
    yield found
    network = mdp.network
    # One row for each distinct policy so far: its visits to the stage's nodes, and its gap.
    mass, spent = network.start[None, :], np.zeros(1)
    for h in range(mdp.horizon):
        stage = Stage(mdp, gaps, budget, h)
        if stage.size == 0:
            return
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
        spent = spent[parent] + visits @ gaps[stage.triples]
        for bracket in _narrow_stage(stage, visits, spent, tolerance):
            found[h] = bracket
            yield found
        if h + 1 < mdp.horizon:
            mass = _arrivals(network, h, visits)


def _narrow_stage(
    stage: Stage, visits: Floats, gaps: Floats, tolerance: float
) -> Iterator[Bracket]:
    """Cutting planes: the master sees only the policies that have mattered so far."""
    discounted = stage.discounted(visits, gaps)
    counted = discounted.max(axis=0) > FAINT
    if not counted.any():
        yield stage.proven(0.0, 0.0)
        return
    columns, atoms = np.square(discounted[:, counted]), visits[:, counted]

    def proven(mix: Floats, design: Floats) -> Bracket:
        lower = lower_bound(mix, design, lambda prices: (atoms @ prices).max())
        return stage.proven(lower, float((columns @ (1 / design)).max()))

    # Each policy in proportion to its value against itself: the best if no two share a triple.
    own = discounted.sum(axis=1) * stage.discounted(np.ones((1, 1)), gaps)[:, 0]
    own = own / own.sum()
    bracket = proven(own @ columns, own @ atoms)
    yield bracket
    if min(columns.shape) > _LARGEST_MASTER:
        return
    master = Master(columns[np.unique(columns.argmax(axis=0))], atoms.mean(axis=0))
    for _ in range(_MOST_ROUNDS):
        if is_closed(bracket.lower, bracket.upper, tolerance):
            return
        master.add_columns(columns)
        master.add_atoms(atoms)
        for _ in master.solve(max(tolerance / 8, (1 - bracket.lower / bracket.upper) / 100)):
            yield bracket
        bracket &= proven(master.mix, master.design)
        yield bracket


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
