"""The best mix of a few occupancies against a few columns, to full accuracy.

With ρ = Σ w·atom and G = 1/Σ(m/ρ) for each column m, it is min Σ w with G ≥ 1 and w ≥ 0. G is
concave and homogeneous, and nearly linear, which suits a primal-dual Newton method. Nothing here is
trusted: the callers bound the stage from the design and the mix. The method is that of Boyd and
Vandenberghe, Convex Optimization, section 11.7.
"""

from collections.abc import Generator, Iterator

import numpy as np

from phistar.solvers.numerics.arrays import Floats

_MOST_STEPS = 80
_TO_BOUNDARY = 0.99
_SPARE = 20  # rows beyond twice the dimension, before the lightest are merged


class Master:
    def __init__(self, columns: Floats, covering: Floats) -> None:
        """`covering` is a positive occupancy. Every design has some of it, so is positive too."""
        self.columns, self._atoms = columns, covering[None, :]
        self.design, self.mix = covering, columns.mean(axis=0)
        self._column_weights, self._atom_weights = np.ones(len(columns)), np.ones(1)
        self._covering = covering
        self._room = 2 * covering.size + _SPARE
        self._random = np.random.default_rng(0)

    @property
    def prices(self) -> Floats:
        return np.asarray(self.mix / self.design / self.design)

    @property
    def value(self) -> float:
        """Of the worst column at the design."""
        return float((self.columns @ (1 / self.design)).max())

    def add_columns(self, offered: Floats) -> bool:
        """Take in some that would change the solution. False if there is none."""
        new = self._beating(offered, self.columns, 1 / self.design)
        self.columns = np.vstack((self._thinned(self.columns, self._column_weights), new))
        return len(new) > 0

    def add_atoms(self, offered: Floats) -> None:
        new = self._beating(offered, self._atoms, self.prices)
        others = self._thinned(self._atoms[1:], self._atom_weights[1:])
        self._atoms = np.vstack((self._covering, others, new))

    def solve(self, tolerance: float) -> Iterator[None]:
        """Pauses after each Newton step."""
        weights = yield from _newton(self.columns, self._atoms, tolerance)
        self._atom_weights, self._column_weights = weights
        self.design = self._atom_weights @ self._atoms
        self.mix = self._column_weights @ self.columns

    def _beating(self, offered: Floats, present: Floats, prices: Floats) -> Floats:
        """For each triple, a row that has it and is better than all the present ones.

        They are drawn by lot, as the very best rows would all be alike at the other triples.
        """
        margins = offered @ prices - (present @ prices).max() * (1 + 1e-13)
        better = np.flatnonzero(margins > 0)
        if better.size:
            lots = (offered[better] > 0) * margins[better, None]
            better = better[np.unique((lots / self._random.random(lots.shape)).argmax(axis=0))]
        return np.asarray(offered[better])

    def _thinned(self, rows: Floats, weights: Floats) -> Floats:
        """The lightest rows merged into one, which keeps the solution.

        There is more room each time, so that the same rows cannot leave and return for ever.
        """
        if len(rows) <= self._room:
            return rows
        heavy, light = np.split(np.argsort(-weights, kind="stable"), [self._room])
        self._room += 1 + self._room // 20
        return np.vstack((rows[heavy], np.average(rows[light], axis=0, weights=weights[light])))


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
