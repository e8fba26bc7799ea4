"""Two halves of a tree of fronts that can be factored at once, and the top that needs both."""

import heapq

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Ints

TOP = 2
_EVEN = 0.55  # the most that one subtree may have of the work below the top


def halved(cost: Floats, above: Ints) -> Ints:
    """By front, in postorder: its half, 0 or 1, or else `TOP`. `above` is −1 at a root."""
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
    return np.array(share[:-1])
