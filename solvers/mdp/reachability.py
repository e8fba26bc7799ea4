"""W_h(s), the largest probability with which any policy is in s at stage h.

With M_0 the indicator of a site, M_k = max_a P_a·M_{k-1} is the best probability of being there k
steps later, so one recursion gives a site's W at every stage. Sites go through it in blocks, one
vector lane each, and only the sites that can reach the block in time are touched. A block stops
early if M_k stops changing. The recursion is monotone and homogeneous, so if one step moves no
value by more than a share δ, neither does any later one. δ then counts as rounding, for each stage.
"""

import threading
from functools import partial

import numpy as np

from phistar.solvers.mdp.network import Network
from phistar.solvers.mdp.sites import (
    Sites,
    components,
    describe_sites,
    list_sources,
    write_to_nodes,
)
from phistar.solvers.numerics.arrays import Bools, Floats, Indices, Ints, frozen
from phistar.solvers.numerics.compiled import inlined, kernel, lean_kernel
from phistar.solvers.numerics.lanes import LANES, add_scaled, larger, load, store
from phistar.solvers.numerics.spare_core import both

_SLICE = 10_000_000  # outcomes read by one call of `advance`: some tens of milliseconds
_WORTH_SHARING = 2e7  # nodes times stored outcomes
_AT_ONCE = 4096  # goals, whose blocks two cores take by turns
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
        self._pending = self._left_of(self._pending, self._sites)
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

    def _left_of(self, goals: Ints, sites: Sites) -> Ints:
        """Work on the goals for a while, and return those that are not done."""

        def left(own: Ints) -> Ints:
            done = _recur(self._network, sites, own, self._in_logs, self._drift, self._mantissa)
            return own[done:]

        work = self._network.site.size * self._network.successor.size
        if goals.size <= LANES or work < _WORTH_SHARING:
            return left(goals)
        near, far = np.split(goals, [_AT_ONCE])
        odd = np.arange(near.size) & LANES > 0
        rest = both(partial(left, near[~odd]), partial(left, near[odd]))
        return np.concatenate((*rest, far))


@kernel
def _recur(
    network: Network, sites: Sites, goals: Ints, in_logs: bool, drift: float, out: Floats
) -> int:
    """Write W, or its logarithm, for the nodes of the first few `goals`; return how many."""
    count = sites.start.size
    zero = -np.inf if in_logs else 0.0
    # Slot 0 holds zeros and stands for every site that cannot reach the block.
    slot = np.zeros(count, np.uint32)
    listed = np.zeros(count, np.bool_)
    active, upstream = np.empty(count, np.uint32), np.empty(count, np.uint32)
    best, earlier = np.empty((count + 1) * LANES), np.empty((count + 1) * LANES)
    total = np.empty(LANES)
    for lane in range(LANES):
        best[lane] = earlier[lane] = zero
    done = work = 0
    while done < goals.size and work < _SLICE:
        block = goals[done : done + LANES]
        size, steps = block.size, 0
        for lane, goal in enumerate(block):
            active[lane], slot[goal] = goal, lane + 1
            for other in range(LANES):
                best[(lane + 1) * LANES + other] = zero
            best[(lane + 1) * LANES + lane] = 0.0 if in_logs else 1.0
            steps = max(steps, sites.latest[goal])
        same_sites = same_values = False
        for step in range(steps + 1):
            if not same_values:
                _from_start(sites.start, active[:size], best, in_logs, total)
                found = (
                    size
                    if same_sites
                    else list_sources(sites, active[:size], steps - step, listed, upstream)
                )
                if in_logs:
                    work += 1 + 50 * _step_back_in_logs(
                        network, upstream[:found], slot, best, earlier
                    )
                else:
                    work += 1 + _step_back(network, upstream[:found], slot, best, earlier)
                same_sites, same_values = found == size, found == size
                for i in range(found if same_sites else 0):
                    same_sites = same_sites and slot[upstream[i]] > 0
                    same_values = same_values and _near(
                        earlier, i + 1, best, slot[upstream[i]], 0.0 if in_logs else drift
                    )
                same_values = same_values and same_sites
                for site in active[:size]:
                    slot[site] = 0
                for i in range(found):
                    active[i], slot[upstream[i]] = upstream[i], i + 1
                best, earlier, size = earlier, best, found
            write_to_nodes(network, step, block, total, out)
        for site in active[:size]:
            slot[site] = 0
        done += block.size
    return done


@lean_kernel
def _step_back(
    network: Network, sites: Indices, slot: Indices, best: Floats, earlier: Floats
) -> int:
    """Slot i + 1 of `earlier` = max over the rows of sites[i] of P·best. Returns the work."""
    work = 0
    for i, site in enumerate(sites):
        most = zero = load(best, 0)
        for row in range(network.first_row[site], network.first_row[site + 1]):
            total = zero
            for k in range(network.first_outcome[row], network.first_outcome[row + 1]):
                later = load(best, slot[network.successor[k]])
                total = add_scaled(total, network.probability[k], later)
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
