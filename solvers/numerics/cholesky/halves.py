"""Two halves of a tree of fronts that can be worked on at once, and the top that needs both."""

import heapq
from itertools import pairwise

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Indices, Ints
from phistar.solvers.numerics.cholesky.tree import Fronts, Tree, front_costs, fronts_of

Batch = tuple[tuple[int, int], ...]  # one range of fronts, or two that can be factored at once

TOP = 2
_WORTH_HALVING = 6e5  # in the tree's cost units: several times the start of a thread
_BATCH = 2e8  # in the same units: the work between two pauses
_BRANCH = 0.08  # of the cost: the least in a subtree that may become a half
_EVEN = 0.53  # of the work below the top: a subtree with no more is not split


def worth_halving(tree: Tree) -> bool:
    return _WORTH_HALVING < tree.cost < np.inf


def in_shares(tree: Tree) -> tuple[Fronts, Indices, Ints]:
    """As `fronts_of`, but by one half, the other and then the top; and where each begins."""
    if not worth_halving(tree):
        fronts, front_of = fronts_of(tree, np.inf)
        return fronts, front_of, np.array([0, 0, 0, fronts.size - 1])
    fronts, front_of = fronts_of(tree, _BRANCH * tree.cost)
    share = _halved(front_costs(fronts), fronts["parent"][:-1])
    order = share.argsort(kind="stable")
    number = order.argsort()
    number[-1] = -1  # a root's parent
    fronts = fronts.take(order)
    fronts["parent"] = number.take(fronts["parent"])
    first = share.take(order).searchsorted([0, 1, TOP, TOP + 1])
    return fronts, number.take(front_of).astype(np.uint32), first


def in_batches(tree: Tree, fronts: Fronts, first: Ints) -> list[Batch]:
    """For shares that begin at `first`, in an order in which they can be factored."""
    if not worth_halving(tree):
        return [((0, fronts.size - 1),)]
    spent = np.append(0, front_costs(fronts).cumsum())
    count = 1 + int(spent[-1] / _BATCH)
    marks = np.linspace(spent[first[:-1]], spent[first[1:]], count + 1, axis=1)
    one, other, top = map(pairwise, spent.searchsorted(marks).tolist())
    return [*(zip(one, other, strict=True) if first[TOP] else ()), *zip(top)]


def _halved(cost: Floats, above: Ints) -> Ints:
    """By front, in postorder: its half, 0 or 1, or else `TOP`; and one more, beyond them."""
    parents, below = above.tolist(), cost.tolist()
    children: list[list[int]] = [[] for _ in range(above.size + 1)]  # the last has the roots
    for front, parent in enumerate(parents):
        children[parent].append(front)
        if parent >= 0:
            below[parent] += below[front]
    subtrees, left = sorted((-below[root], root) for root in children[-1]), float(cost.sum())
    # A front goes to the top if the wait for its subtree is longer than for it and half the rest.
    while subtrees and -subtrees[0][0] > max(_EVEN * left, (left + cost[subtrees[0][1]]) / 2):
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
