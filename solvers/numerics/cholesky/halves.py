"""Two halves of a tree of fronts that can be worked on at once, and the top that needs both."""

import heapq

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints
from phistar.solvers.numerics.cholesky.tree import Fronts, front_costs

TOP = 2
WORTH_HALVING = 1e5  # in the tree's cost units
_EVEN = 0.55  # the most that one subtree may have of the work below the top


def in_shares(fronts: Fronts, front_of: Indices, cost: float) -> tuple[Fronts, Indices, Ints]:
    """The same, numbered by one half, the other and then the top; and where each begins."""
    count = fronts.size - 1
    if cost <= WORTH_HALVING:
        return fronts, front_of, np.array([0, 0, 0, count])
    share = _halved(front_costs(fronts), fronts["parent"][:-1])
    order = share.argsort(kind="stable")
    number = order.argsort()
    number[-1] = -1  # a root's parent
    fronts = fronts.take(order)
    fronts["parent"] = number.take(fronts["parent"])
    first = share.take(order).searchsorted([0, 1, TOP, TOP + 1])
    return fronts, number.take(front_of).astype(np.uint32), first


def _halved(cost: Floats, above: Ints) -> Ints:
    """By front, in postorder: its half, 0 or 1, or else `TOP`; and one more, beyond them."""
    parents, below = above.tolist(), cost.tolist()
    children: list[list[int]] = [[] for _ in range(above.size + 1)]  # the last has the roots
    for front, parent in enumerate(parents):
        children[parent].append(front)
        if parent >= 0:
            below[parent] += below[front]
    subtrees, left = sorted((-below[root], root) for root in children[-1]), float(cost.sum())
    while subtrees and -subtrees[0][0] > _EVEN * left:
        front = heapq.heappop(subtrees)[1]
        left -= cost[front]
        for child in children[front]:
            heapq.heappush(subtrees, (-below[child], child))
    share, loads = [TOP] * (above.size + 1), [0.0, 0.0]
    for _, front in sorted(subtrees):
        share[front] = int(loads[1] < loads[0])
        loads[share[front]] += below[front]
    for front in reversed(range(above.size)):
        share[front] = min(share[front], share[parents[front]])
    return np.array([*share[:-1], TOP + 1])
