"""The best mix of a few occupancies against a few columns, to full accuracy.

With ρ = Σ w·atom and G = 1/Σ(m/ρ) for each column m, it is min Σ w with G ≥ 1 and w ≥ 0. G is
concave and homogeneous, and nearly linear, which suits a primal-dual Newton method. Nothing here is
trusted: the callers bound the stage from the design and the mix. The method is that of Boyd and
Vandenberghe, Convex Optimization, section 11.7.
"""

from collections.abc import Generator, Iterator

import numpy as np

from phistar.solvers.numerics.arrays import Floats, Ints

_MOST_STEPS = 80
_TO_BOUNDARY = 0.99
_SPARE = 20  # rows beyond twice the dimension, before the lightest are merged


class Rows:
    """Weighted rows. Each is a mean of some that were offered, and remembers their labels."""

    def __init__(self, values: Floats, labels: Ints, kept: int) -> None:
        """The first `kept` are never merged."""
        self.values, self.weights = values, np.ones(len(values))
        self._labels, self._row = labels, np.arange(len(values))
        self._share = np.ones(len(values))  # of each label in its row
        self._kept, self._room = kept, 2 * values.shape[1] + _SPARE

    def by_label(self) -> tuple[Ints, Floats]:
        """The labels in the solution, and their weights."""
        labels, place = np.unique(self._labels, return_inverse=True)
        return labels, np.asarray(np.bincount(place, self._share * self.weights[self._row]))

    def add(self, values: Floats, labels: Ints) -> None:
        """With weight 0, which keeps the solution."""
        if len(self.values) > self._room:
            self._merge_lightest()
        self._labels = np.append(self._labels, labels)
        self._row = np.append(self._row, len(self.values) + np.arange(labels.size))
        self._share = np.append(self._share, np.ones(labels.size))
        self.values = np.vstack((self.values, values))
        self.weights = np.append(self.weights, np.zeros(labels.size))

    def _merge_lightest(self) -> None:
        """There is more room each time, so that the same rows cannot leave and return for ever."""
        weights, kept = self.weights + 1e-300, self._kept
        order = np.append(np.arange(kept), kept + np.argsort(-weights[kept:], kind="stable"))
        heavy, light = np.split(order, [self._room])
        self._room += 1 + self._room // 20
        total = weights[light].sum()
        place = np.minimum(order.argsort(), heavy.size)[self._row]
        self._share = self._share * np.where(place < heavy.size, 1.0, weights[self._row] / total)
        self._row = place
        self.values = np.vstack((self.values[heavy], weights[light] / total @ self.values[light]))
        self.weights = np.append(weights[heavy], total)


class Master:
    def __init__(self, columns: Floats, covering: Floats, labels: Ints | None = None) -> None:
        """`covering` is a positive occupancy. Every design has some of it, so is positive too.

        Its label is −1. Other rows are labelled by their place among those offered, by default.
        """
        self.columns = Rows(columns, np.arange(len(columns)) if labels is None else labels, 0)
        self.atoms = Rows(covering[None, :], np.array([-1]), 1)
        self.design, self.mix = covering, columns.mean(axis=0)
        self._random = np.random.default_rng(0)

    @property
    def prices(self) -> Floats:
        return np.asarray(self.mix / self.design / self.design)

    @property
    def value(self) -> float:
        """Of the worst column at the design."""
        return float((self.columns.values @ (1 / self.design)).max())

    def add_columns(self, offered: Floats, first_label: int = 0) -> bool:
        """Take in some that would change the solution. False if there is none."""
        new = self._beating(offered, self.columns.values, 1 / self.design)
        self.columns.add(offered[new], first_label + new)
        return new.size > 0

    def add_atoms(self, offered: Floats, first_label: int = 0) -> None:
        new = self._beating(offered, self.atoms.values, self.prices)
        self.atoms.add(offered[new], first_label + new)

    def solve(self, tolerance: float) -> Iterator[None]:
        """Pauses after each Newton step."""
        atoms, columns = self.atoms, self.columns
        atoms.weights, columns.weights = yield from _newton(columns.values, atoms.values, tolerance)
        self.design, self.mix = atoms.weights @ atoms.values, columns.weights @ columns.values

    def _beating(self, offered: Floats, present: Floats, prices: Floats) -> Ints:
        """For each triple, a row that has it and is better than all the present ones.

        They are drawn by lot, as the very best rows would all be alike at the other triples.
        """
        margins = offered @ prices - (present @ prices).max() * (1 + 1e-13)
        better = np.flatnonzero(margins > 0)
        if better.size:
            lots = (offered[better] > 0) * margins[better, None]
            better = better[np.unique((lots / self._random.random(lots.shape)).argmax(axis=0))]
        return better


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
