"""Random numbers inside kernels.

The generator is SplitMix64, whose whole state is one word: a draw costs no call, and
a seed gives the same stream under every version of NumPy.
"""

import math
from typing import Any

import numpy as np

from phistar.solvers.numerics.compiled import inlined, lean_kernel

_INCREMENT = np.uint64(0x9E3779B97F4A7C15)


@inlined
def uniform_at(seed: np.uint64, place: int) -> float:
    """The draw from [0, 1) at this place in the seed's stream."""
    bits = seed + np.uint64(place) * _INCREMENT
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@lean_kernel
def uniform(owner: Any) -> float:
    """The next draw of a record's field `stream`."""
    owner.stream += _INCREMENT
    return uniform_at(owner.stream, 0)


@lean_kernel
def gaussian(owner: Any) -> float:
    radius = math.sqrt(-2 * math.log(1 - uniform(owner)))
    return radius * math.cos(2 * math.pi * uniform(owner))
