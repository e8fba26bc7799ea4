"""Random numbers inside the episode loop.

The generator is SplitMix64, whose whole state is one word of a record: a draw costs no call, and
a seed gives the same stream under every version of NumPy.
"""

import math

import numpy as np

from phistar.solvers.learners.records import Record
from phistar.solvers.numerics.compiled import lean_kernel


@lean_kernel
def uniform(owner: Record) -> float:
    """A draw from [0, 1) that advances `owner.stream`."""
    owner.stream += np.uint64(0x9E3779B97F4A7C15)
    bits = owner.stream
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    bits ^= bits >> np.uint64(31)
    return float(np.int64(bits >> np.uint64(11))) * 2.0**-53


@lean_kernel
def gaussian(owner: Record) -> float:
    radius = math.sqrt(-2 * math.log(1 - uniform(owner)))
    return radius * math.cos(2 * math.pi * uniform(owner))
