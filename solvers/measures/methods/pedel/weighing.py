"""The compiled step of the game in `climbing`. Its columns are the singles, then the pool's.

`Columns` would need each policy's triples in order, and they go by worth.
"""

import numpy as np

from phistar.solvers.measures.methods.pedel.tuning import Play, cover
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import kernel


@kernel
def balance(
    design: Play,
    singles: Floats,
    triples: Ints,
    squares: Floats,
    weights: Floats,
    mix: Floats,
    prices: Floats,
    bold: bool,
    rate: float,
) -> float:
    """Columns gain weight with their value, or its square if `bold`; the design follows their mix.

    `prices` move towards the step's own at this rate. Returns the mix's value.
    """
    size, inverse = singles.size, design.inverse
    values, mean, total, value = (
        column_values(singles, triples, squares, inverse),
        1e-300,
        0.0,
        1e-300,
    )
    for i in range(weights.size):
        mean += weights[i] * values[i]
    for i in range(weights.size):
        lead = values[i] / mean
        weights[i] = weights[i] * (lead * lead if bold else lead) + (
            1e-6 / size if i < size else 0.0
        )
        total += weights[i]
    for i in range(weights.size):
        weights[i] /= total
    for i in range(size):
        mix[i] = weights[i] * singles[i]
    for policy in range(len(triples)):
        weight = weights[size + policy]
        for k in range(triples.shape[1]):
            mix[np.uint64(triples[policy, k])] += weight * squares[policy, k]
    cover(design, mix)
    for i in range(size):
        value += mix[i] * inverse[i]
    for i in range(size):
        prices[i] += (mix[i] * inverse[i] * inverse[i] / value - prices[i]) * rate
    return value


@kernel
def column_values(singles: Floats, triples: Ints, squares: Floats, inverse: Floats) -> Floats:
    values = np.empty(singles.size + len(triples))
    for i in range(singles.size):
        values[i] = singles[i] * inverse[i]
    for policy in range(len(triples)):
        total = 0.0
        for k in range(triples.shape[1]):
            total += squares[policy, k] * inverse[np.uint64(triples[policy, k])]
        values[singles.size + policy] = total
    return values
