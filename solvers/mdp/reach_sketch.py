"""Bounds on W, for a stationary MDP on which the exact recursion of `reachability` takes long.

It is the same recursion in single precision, where a block of sites takes one cache line for each
site, and it stops early. Each later M_k is made of averages of this one, so it lies between this
one's least and largest entries, if no episode ends early. A block stops once those are close.
"""

import threading

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.sites import Sites, describe_sites, list_sources, write_to_nodes
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, Singles, aligned_zeros
from phistar.solvers.numerics.compiled import kernel, lean_kernel
from phistar.solvers.numerics.lanes import (
    LANES,
    SINGLE_LANES,
    add_scaled,
    larger,
    load,
    prefetch,
    store,
)
from phistar.solvers.numerics.logs import LogRange, log

_LONG_WORK = 2e9  # outcomes that the exact recursion may read: ten seconds or more
_SPREAD = 1.9  # of the bounds at which a block stops
_ROUNDOFF, _UNDERFLOW = 2.0**-24, 2.0**-126  # of single precision
_AHEAD = 32  # outcomes, whose vectors are on their way from memory
_MOMENT = 0.05  # seconds


def worth_sketching(mdp: MDP) -> bool:
    network = mdp.network
    sites = network.first_row.size - 1
    work = sites / LANES * network.successor.size * mdp.horizon
    return work > _LONG_WORK and sites < network.site.size / 2 and not mdp.one_path


class ReachSketch:
    def __init__(self, mdp: MDP) -> None:
        self._mdp, network = mdp, mdp.network
        self._sites = describe_sites(network)
        self._chance = network.probability.astype(np.float32)
        self._spread = 0.0 if mdp.can_end_early else _SPREAD
        self._low, self._high = np.zeros(network.site.size), np.ones(network.site.size)
        self._turn = threading.Condition()
        self._claimed = self._finished = 0
        self._buffers: list[list[Singles]] = []

    @property
    def done(self) -> bool:
        return self._finished == self._sites.start.size

    def advance(self) -> bool:
        """Do one block beside any other thread, or wait a moment for theirs. True once `done`."""
        network, sites, count = self._mdp.network, self._sites, self._sites.start.size
        with self._turn:
            goals = np.arange(self._claimed, min(self._claimed + SINGLE_LANES, count))
            self._claimed += goals.size
            if not goals.size:
                self._buffers.clear()
                return self._turn.wait_for(lambda: self.done, _MOMENT)
            size = (count + 1) * SINGLE_LANES  # the last vector stays zero
            if not self._buffers:
                self._buffers.append([aligned_zeros(size, np.float32) for _ in range(2)])
            best, earlier = buffers = self._buffers.pop()
        ends = self._low, self._high
        _sketch(network, self._chance, sites, goals, self._spread, best, earlier, *ends)
        with self._turn:
            self._buffers.append(buffers)
            self._finished += goals.size
            self._turn.notify_all()
        return False

    def narrowed(self, known: LogRange) -> LogRange:
        """Bounds on W by triple, with what the sketch adds to them."""
        mdp = self._mdp
        roundings = mdp.horizon * (int(np.diff(mdp.network.first_outcome).max()) + 2)
        error, lost = 2 * mdp.rounding + 2 * _ROUNDOFF * roundings, 2 * _UNDERFLOW * roundings
        low = LogRange.around(log(np.maximum(self._low - lost, 0.0)), error).low
        high = LogRange.around(log(self._high + lost), error).high
        node = mdp.triple_node
        return LogRange(np.maximum(known.low, low[node]), np.minimum(known.high, high[node]))


@kernel
def _sketch(
    network: Network,
    chance: Singles,
    sites: Sites,
    goals: Ints,
    spread: float,
    best: Singles,
    earlier: Singles,
    low: Floats,
    high: Floats,
) -> None:
    """Write the bounds of the goals' nodes. `best` and `earlier` are zeros, before and after."""
    count, horizon = sites.start.size, network.first_node.size - 1
    zero = load(best, count)
    listed = np.zeros(count, np.bool_)
    active, upstream = np.empty(count, np.uint32), np.empty(count, np.uint32)
    least, most = np.empty(SINGLE_LANES), np.empty(SINGLE_LANES)
    size, close = goals.size, False
    for lane in range(size):
        active[lane], best[goals[lane] * SINGLE_LANES + lane] = goals[lane], 1.0
    for step in range(horizon):
        if not close:
            for lane in range(SINGLE_LANES):
                most[lane] = 0.0
            for node in range(network.start.size):
                first, mass = network.site[node] * SINGLE_LANES, network.start[node]
                for lane in range(SINGLE_LANES):
                    least[lane] = most[lane] = most[lane] + mass * best[first + lane]
        write_to_nodes(network, step, goals, least, low)
        write_to_nodes(network, step, goals, most, high)
        before = horizon - 1 - step  # later stages pass through sites that are live before this
        if not close and 2 * size > count:
            close = _close(sites, before, best, goals.size, spread, least, most)
        if not close:
            found = list_sources(sites, active[:size], before, listed, upstream)
            _step_back(network, chance, upstream[:found], best, earlier)
            for i in range(size):
                store(best, active[i], zero)
            active, upstream, best, earlier, size = upstream, active, earlier, best, found
    for i in range(size):
        store(best, active[i], zero)


@lean_kernel
def _step_back(
    network: Network, chance: Singles, sites: Indices, best: Singles, earlier: Singles
) -> None:
    _, _, _, first_row, first_outcome, successor, _, _ = network
    zero = load(best, first_row.size - 1)
    for site in sites:
        most = zero
        for row in range(first_row[site], first_row[site + 1]):
            total = zero
            for k in range(first_outcome[row], first_outcome[row + 1]):
                prefetch(best, successor[min(k + _AHEAD, successor.size - 1)])
                total = add_scaled(total, chance[k], load(best, successor[k]))
            most = larger(most, total)
        store(earlier, site, most)


@lean_kernel
def _close(
    sites: Sites, before: int, best: Singles, lanes: int, spread: float, least: Floats, most: Floats
) -> bool:
    """Find each lane's ends over the sites that are live up to a stage, unless one is too wide."""
    for lane in range(lanes):
        least[lane], most[lane] = 1.0, 0.0
    for site in range(sites.start.size):
        if sites.earliest[site] <= before:
            for lane in range(lanes):
                least[lane] = min(least[lane], best[site * SINGLE_LANES + lane])
                most[lane] = max(most[lane], best[site * SINGLE_LANES + lane])
                if not most[lane] < spread * least[lane]:
                    return False
    return True
