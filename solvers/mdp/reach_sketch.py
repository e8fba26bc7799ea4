"""Bounds on W, for a stationary MDP on which the exact recursion of `reachability` takes long.

It is the same recursion in single precision and it stops early. Each later M_k is made of averages
of this one, so it lies between this one's least and largest entries, if no episode ends early. A
block stops once those are close.
"""

import threading

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.reachability import recur
from phistar.solvers.mdp.sites import describe_sites
from phistar.solvers.numerics.lanes import LANES
from phistar.solvers.numerics.logs import LogRange, log

_LONG_WORK = 2e9  # outcomes that the exact recursion may read: ten seconds or more
_SPREAD = 1.9  # of the bounds at which a block stops
_ROUNDOFF, _UNDERFLOW = 2.0**-24, 2.0**-126  # of single precision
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
        self._spread = 1.0 if mdp.can_end_early else _SPREAD
        self._low, self._high = np.zeros(network.site.size), np.ones(network.site.size)
        self._turn = threading.Condition()
        self._claimed = self._finished = 0

    @property
    def done(self) -> bool:
        return self._finished == self._sites.start.size

    def advance(self) -> bool:
        """Do one block beside any other thread, or wait a moment for theirs. True once `done`."""
        with self._turn:
            goals = np.arange(self._claimed, min(self._claimed + LANES, self._sites.start.size))
            self._claimed += goals.size
            if not goals.size:
                return self._turn.wait_for(lambda: self.done, _MOMENT)
        stop, ends = (0.0, self._spread), (self._low, self._high)
        recur(self._mdp.network, self._sites, goals, np.float32, False, stop, ends)
        with self._turn:
            self._finished += goals.size
            self._turn.notify_all()
        return False

    def narrowed(self, known: LogRange) -> LogRange:
        """Bounds on W by triple, with what the sketch adds to them."""
        mdp = self._mdp
        roundings = mdp.horizon * (int(np.diff(mdp.network.first_outcome).max()) + 2)
        roundings += mdp.network.start.size + 1
        error, lost = 2 * mdp.rounding + 2 * _ROUNDOFF * roundings, 2 * _UNDERFLOW * roundings
        low = LogRange.around(log(np.maximum(self._low - lost, 0.0)), error).low
        high = LogRange.around(log(self._high + lost), error).high
        node = mdp.triple_node
        return LogRange(np.maximum(known.low, low[node]), np.minimum(known.high, high[node]))
