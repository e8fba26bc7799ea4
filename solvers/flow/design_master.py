"""A design to full accuracy, as the best mixture of a few occupancies against a few columns.

With η = Σ w·atom and G = 1/Σ(m/η) for each column m, this restricted master problem is min Σ w with
G ≥ 1 and w ≥ 0. G is concave and homogeneous, and nearly linear, which suits the primal-dual Newton
method of Boyd and Vandenberghe, Convex Optimization, section 11.7. It only proposes.
"""

from collections.abc import Generator, Iterator

import numpy as np

from phistar.solvers.flow.design import dual_bound
from phistar.solvers.numerics.arrays import Floats, Ints

LARGEST_MASTER = 1000  # in triples or in policies, whichever are fewer; its cost is cubic
_MOST_STEPS, _MOST_ROUNDS = 80, 200  # of Newton's method, and of cutting planes
_TO_BOUNDARY = 0.99
_SPARE = 20  # vectors beyond twice the dimension, before the lightest are dropped


class ActiveSet:
    """The columns or the atoms of a master, with their callers' labels and their weights."""

    def __init__(self, values: Floats, labels: Ints) -> None:
        self.values, self.labels, self.weights = values, labels, np.ones(labels.size)
        self._room, self._random = 2 * values.shape[1] + _SPARE, np.random.default_rng(0)

    def offer(self, offered: Floats, prices: Floats, first_label: int) -> bool:
        """Takes, for each triple, a vector that has it and beats all the present ones at `prices`.

        They are drawn by lot, as the very best would all be alike. False if there is none.
        """
        margins = offered @ prices - (self.values @ prices).max() * (1 + 1e-13)
        if not (new := np.flatnonzero(margins > 0)).size:
            return False
        lots = (offered[new] > 0) * margins[new, None]
        new = new[np.unique((lots / self._random.random(lots.shape)).argmax(axis=0))]
        # The first stays. Room grows, so that the same ones cannot leave and return for ever.
        kept = np.append(0, 1 + np.argsort(-self.weights[1:], kind="stable")[: self._room])
        self._room += (kept.size < self.labels.size) * (1 + self._room // 20)
        self.values = np.vstack((self.values[kept], offered[new]))
        self.labels = np.append(self.labels[kept], first_label + new)
        self.weights = np.append(self.weights[kept], np.zeros(new.size))
        return True


class Master:
    def __init__(self, columns: Floats, labels: Ints, covering: Floats) -> None:
        """`covering` is a positive occupancy with label −1. Every design has some of it."""
        self.columns = ActiveSet(columns, labels)
        self.atoms = ActiveSet(covering[None, :], np.array([-1]))
        self.design, self.mix = covering, columns.mean(axis=0)

    @property
    def prices(self) -> Floats:
        return np.asarray(self.mix / self.design / self.design)

    @property
    def value(self) -> float:
        """Of the worst column at the design."""
        return float((self.columns.values @ (1 / self.design)).max())

    def solve(self, tolerance: float) -> Iterator[None]:
        """Pauses after each Newton step."""
        atoms, columns = self.atoms, self.columns
        atoms.weights, columns.weights = yield from _newton(columns.values, atoms.values, tolerance)
        self.design, self.mix = atoms.weights @ atoms.values, columns.weights @ columns.values


def cutting_planes(
    columns: Floats, atoms: Floats, tolerance: float, enough: float = np.inf
) -> Iterator[Master | None]:
    """Ever better solutions where all columns and extreme occupancies are listed, and None between.

    Labels are places in the lists. It ends within `tolerance` of the optimum, or of `enough`.
    """
    first, gap = np.unique(columns.argmax(axis=0)), 1.0
    master = Master(columns[first], first, atoms.mean(axis=0))
    for _ in range(_MOST_ROUNDS if columns.any() else 0):
        master.columns.offer(columns, 1 / master.design, 0)
        master.atoms.offer(atoms, master.prices, 0)
        yield from master.solve(max(tolerance / 8, gap / 100))
        lower = dual_bound(master.mix, master.prices, lambda prices: (atoms @ prices).max())
        upper = (columns @ (1 / master.design)).max()
        if lower >= (1 - tolerance) * min(upper, enough):
            break
        gap = 1 - lower / upper
        yield master
    yield master


def _newton(
    columns: Floats, atoms: Floats, tolerance: float
) -> Generator[None, None, tuple[Floats, Floats]]:
    """The weights of the atoms and of the columns, each summing to 1."""
    count = len(atoms)
    w = np.full(count, 1 / count)
    values = columns @ (1 / (w @ atoms))
    columns = columns / (2 * values.max())
    # The weights, then the slacks G − 1; and their multipliers.
    x = np.append(w, 2 * values.max() / np.maximum(values, 1e-100 * values.max()) - 1)
    dual = 1 / (x.size * x)
    centring = 0.2
    for _ in range(_MOST_STEPS):
        w, slack, z, y = x[:count], x[count:], dual[:count], dual[count:]
        inverse = 1 / (w @ atoms)
        shares, relative = columns * inverse, atoms * inverse
        g = 1 / np.maximum(shares.sum(axis=1), 1e-101)
        shares *= g[:, None]
        slopes = shares @ relative.T  # of log G
        pull = y * g
        violation, gap = g - 1 - slack, x @ dual
        unpaid = 1 - pull @ slopes
        worst = max(gap / w.sum(), np.abs(unpaid - z).max(), np.abs(violation / g).max())
        if not worst > tolerance:
            break
        target = max(
            centring * gap, 0.3 * tolerance * w.sum(), 0.01 * min(worst * w.sum(), 10 * gap)
        )
        target /= x.size
        matrix = (relative * (2 * pull @ shares)) @ relative.T
        matrix += (slopes.T * (pull * (g / slack - 2))) @ slopes
        matrix[np.diag_indices(count)] *= 1 + 1e-14
        matrix[np.diag_indices(count)] += z / w
        wanted = (target - y * violation) / slack - y
        step = np.linalg.solve(matrix, target / w - unpaid + (wanted * g) @ slopes)
        dx = np.append(step, violation + g * (slopes @ step))
        ddual = (target - dual * dx) / x - dual
        # No triple's visits may fall by more than half, or G's curvature spoils the step.
        shrink = max((-dx / x).max(), (-ddual / dual).max(), 2 * (-step @ relative).max())
        length = _TO_BOUNDARY / max(shrink, _TO_BOUNDARY)
        if not np.isfinite(dx.sum() + ddual.sum()):
            break
        x, dual = x + length * dx, dual + length * ddual
        centring = max(0.05, (1 - length) ** 2 / 2)
        yield
    return x[:count] / x[:count].sum(), dual[count:] / dual[count:].sum()
