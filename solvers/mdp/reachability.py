"""W_h(s), the largest probability with which any policy is in s at stage h.

With M_0 the indicator of a site, M_k = max_a P_a·M_{k-1} is the best probability of being there k
steps later, so one recursion gives a site's W at every stage. Sites go through it in blocks, one
vector lane each, and only the sites that can reach the block in time are touched. A block stops
early if M_k stops changing. The recursion is monotone and homogeneous, so if one step moves no
value by more than a share δ, neither does any later one. δ then counts as rounding, for each stage.
"""

import threading
from typing import Any

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.sites import (
    Sites,
    components,
    describe_sites,
    list_sources,
    write_to_nodes,
)
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, Ints, aligned, frozen
from phistar.solvers.numerics.compiled import inlined, kernel, lean_kernel
from phistar.solvers.numerics.lanes import LANES, add_scaled, larger, load, prefetch, store

_SLICE = 10_000_000  # outcomes read by one call of `advance`: some tens of milliseconds
_CACHED, _AHEAD = 8000, 32  # past so many sites, vectors are fetched so many outcomes ahead
_FAINT_EXPONENT = -600  # below 2^-600, W is held as mantissa · 2^exponent


class Reachability:
    """W by node. It can cost states × a pass over the MDP, so it is computed in slices."""

    def __init__(self, network: Network, always_one: bool, drift: float) -> None:
        """`drift` is δ."""
        self._network, self._drift = network, drift
        self._lock = threading.Lock()
        self._mantissa = np.ones(network.site.size)
        self._exponent = np.zeros(network.site.size, np.int64)
        self._pending = np.arange(0 if always_one else network.first_row.size - 1)
        self._in_logs = False
        self._sites: Sites | None = None

    def advance(self) -> bool:
        """Do one slice of the work. True once there is none left."""
        with self._lock:
            if self._pending.size:
                self._do_slice()
            return self._pending.size == 0

    @property
    def mantissa(self) -> Floats:
        """W / 2^exponent: W itself, except where that would be near underflow."""
        self._finish()
        return frozen(self._mantissa, np.float64)

    @property
    def exponent(self) -> Ints:
        self._finish()
        return frozen(self._exponent, np.int64)

    @property
    def underflows(self) -> bool:
        """Whether an exponent may not be 0."""
        self._finish()
        return self._in_logs

    @property
    def values(self) -> Floats:
        """W as plain floats, which are 0 where it underflows."""
        return np.ldexp(self.mantissa, self.exponent) if self.underflows else self.mantissa

    def _finish(self) -> None:
        while not self.advance():
            pass

    def _do_slice(self) -> None:
        if self._sites is None:
            self._sites = describe_sites(self._network)
            # A block then touches only the sites of its own component.
            self._pending = components(self._network).argsort(kind="stable")
        ends, stop = (self._mantissa, self._mantissa), (0.0 if self._in_logs else self._drift, 0.0)
        done = recur(
            self._network, self._sites, self._pending, np.float64, self._in_logs, stop, ends
        )
        self._pending = self._pending[done:]
        if self._pending.size:
            return
        if self._in_logs:
            logs = self._mantissa[self._redone] / np.log(2)
            exponent = np.minimum(0, np.floor(logs).astype(np.int64) - _FAINT_EXPONENT)
            self._mantissa[self._redone] = np.exp2(logs - exponent)
            self._exponent[self._redone] = exponent
        elif self._mantissa.min() < 2.0**_FAINT_EXPONENT:
            faint = self._network.site[self._mantissa < 2.0**_FAINT_EXPONENT]
            self._pending = np.unique(faint).astype(np.int64)
            self._redone: Bools = np.isin(self._network.site, self._pending)
            self._in_logs = True


def recur(
    network: Network,
    sites: Sites,
    goals: Ints,
    precision: type[Any],
    in_logs: bool,
    stop: tuple[float, float],
    ends: tuple[Floats, Floats],
) -> int:
    """Write both `ends` of W, or of its logarithm, at the nodes of the first few goals.

    Returns how many. `stop` is δ, and the factor between the ends at which a block may stop,
    or 0 if they are one array.
    """
    best, earlier = (aligned(np.empty, (sites.start.size + 1) * LANES, precision) for _ in range(2))
    return _recur(network, sites, goals, in_logs, *stop, best, earlier, *ends)


@kernel
def _recur(
    network: Network,
    sites: Sites,
    goals: Ints,
    in_logs: bool,
    drift: float,
    spread: float,
    best: Floats,
    earlier: Floats,
    low: Floats,
    high: Floats,
) -> int:
    count, zero = sites.start.size, -np.inf if in_logs else 0.0
    # Slot 0 holds zeros and stands for every site that cannot reach the block.
    slot, listed = np.zeros(count, np.uint32), np.zeros(count, np.bool_)
    active, upstream = np.empty(count, np.uint32), np.empty(count, np.uint32)
    least, most = np.empty(LANES, best.dtype), np.empty(LANES, best.dtype)
    for lane in range(LANES):
        best[lane] = earlier[lane] = zero
    done = work = 0
    while done < goals.size and work < _SLICE:
        block = goals[done : done + LANES]
        size, steps = block.size, 0
        for lane, goal in enumerate(block):
            active[lane], slot[goal], steps = goal, lane + 1, max(steps, sites.latest[goal])
            store(best, lane + 1, load(best, 0))
            best[(lane + 1) * LANES + lane] = 0.0 if in_logs else 1.0
        same_sites = settled = False
        for step in range(steps + 1):
            if not settled:
                _from_start(sites.start, active[:size], best, in_logs, least)
                store(most, 0, load(least, 0))
            write_to_nodes(network, step, block, least, low)
            if spread:
                write_to_nodes(network, step, block, most, high)
            before = steps - step  # later stages pass through sites that are live before this
            if spread > 1 and not settled:
                settled = _close(sites, before, slot, best, block.size, spread, least, most)
            if settled:
                continue
            found = size
            if not same_sites:
                found = list_sources(sites, active[:size], before, listed, upstream)
            if in_logs:
                work += 1 + 50 * _step_back_in_logs(network, upstream[:found], slot, best, earlier)
            else:
                work += 1 + _step_back(network, upstream[:found], slot, best, earlier)
            same_sites = found == size
            settled = same_sites and spread <= 1  # or else `_close` has written over the ends
            for i in range(found if same_sites else 0):
                same_sites = same_sites and slot[upstream[i]] > 0
                settled = settled and _near(earlier, i + 1, best, slot[upstream[i]], drift)
            settled = settled and same_sites
            for site in active[:size]:
                slot[site] = 0
            for i in range(found):
                active[i], slot[upstream[i]] = upstream[i], i + 1
            best, earlier, size = earlier, best, found
        for site in active[:size]:
            slot[site] = 0
        done += block.size
    return done


@lean_kernel
def _step_back(
    network: Network, sites: Indices, slot: Indices, best: Floats, earlier: Floats
) -> int:
    """Slot i + 1 of `earlier` = max over the rows of sites[i] of P·best. Returns the work."""
    work, successor = 0, network.successor
    for i, site in enumerate(sites):
        most = zero = load(best, 0)
        for row in range(network.first_row[site], network.first_row[site + 1]):
            total = zero
            for k in range(network.first_outcome[row], network.first_outcome[row + 1]):
                if sites.size > _CACHED:
                    prefetch(best, slot[successor[min(k + _AHEAD, successor.size - 1)]])
                total = add_scaled(total, network.probability[k], load(best, slot[successor[k]]))
                work += 1
            most = larger(most, total)
        store(earlier, i + 1, most)
    return work


@lean_kernel
def _step_back_in_logs(
    network: Network, sites: Indices, slot: Indices, best: Floats, earlier: Floats
) -> int:
    work = 0
    for i, site in enumerate(sites):
        for lane in range(LANES):
            most = -np.inf
            for row in range(network.first_row[site], network.first_row[site + 1]):
                total = -np.inf
                for k in range(network.first_outcome[row], network.first_outcome[row + 1]):
                    later = best[slot[network.successor[k]] * LANES + lane]
                    total = _add_in_logs(total, network.probability[k], later)
                    work += lane == 0
                most = max(most, total)
            earlier[(i + 1) * LANES + lane] = most
    return work


@inlined
def _add_in_logs(total: float, factor: float, term: float) -> float:
    return total if term == -np.inf else float(np.logaddexp(total, np.log(factor) + term))


@lean_kernel
def _from_start(start: Floats, active: Indices, best: Floats, in_logs: bool, total: Floats) -> None:
    store(total, 0, load(best, 0))
    for i, site in enumerate(active):
        if start[site] > 0 and not in_logs:
            store(total, 0, add_scaled(load(total, 0), start[site], load(best, i + 1)))
        elif start[site] > 0:
            for lane in range(LANES):
                total[lane] = _add_in_logs(total[lane], start[site], best[(i + 1) * LANES + lane])


@inlined
def _near(left: Floats, left_slot: int, right: Floats, right_slot: int, share: float) -> bool:
    near = True
    for lane in range(LANES):
        one, other = left[left_slot * LANES + lane], right[right_slot * LANES + lane]
        near &= (one == other) | (abs(one - other) <= share * other)
    return near


@lean_kernel
def _close(
    sites: Sites,
    before: int,
    slot: Indices,
    best: Floats,
    lanes: int,
    spread: float,
    least: Floats,
    most: Floats,
) -> bool:
    """Find each lane's ends over the sites that are live up to a stage, unless one is too wide."""
    for lane in range(lanes):
        least[lane], most[lane] = 1.0, 0.0
    for site in range(slot.size):
        for lane in range(lanes if sites.earliest[site] <= before else 0):
            own = best[slot[site] * LANES + lane]
            least[lane], most[lane] = min(least[lane], own), max(most[lane], own)
            if not most[lane] < spread * least[lane]:
                return False
    return True
