"""A kernel means what its Python means, in the parts that phistar lowers for itself."""

import itertools

import numpy as np
import pytest

from phistar.solvers.numerics.compiled import kernel, lean_kernel


def walk(start, stop, step, seen):
    count = 0
    for i in range(start, stop, step):
        if i == 4:
            continue
        for j in range(i, i + 2):
            seen[count] = i * j
            count += 1
        i += 100  # which must not move the loop
    return count


def move(source, places, into):
    for i, place in enumerate(places):
        into[place] = source[place] + source[-1]
        into[i - places.size] += 1


def mix(a, b, out):
    out[0], out[1], out[2], out[3] = a + b, a - b, a * b, a / b
    out[4], out[5], out[6], out[7] = a // b, a % b, a**2, (a < b) + 2 * (a == b)


@pytest.mark.parametrize("compiler", [kernel, lean_kernel])
def test_ranges_rise_fall_and_may_be_empty(compiler):
    compiled = compiler(walk)
    for bounds in itertools.product((-3, 0, 7), (-3, 0, 1, 8), (-4, -1, 1, 3)):
        ours, theirs = np.zeros((2, 30), np.int64)
        assert compiled(*bounds, ours) == walk(*bounds, theirs)
        assert np.array_equal(ours, theirs)


@pytest.mark.parametrize("entries", [np.float64, np.float32, np.int64])
@pytest.mark.parametrize("places", [np.array([-1, 2, -5, 0]), np.array([4, 1], np.uint32)])
def test_negative_indices_count_from_the_end(entries, places):
    source = np.array([3, 5, 8, 13, 21], entries)
    ours, theirs = np.zeros((2, 5))
    lean_kernel(move)(source, places, ours)
    move(source, places, theirs)
    assert np.array_equal(ours, theirs)


def test_arithmetic_on_mixed_types():
    compiled = lean_kernel(mix)
    for a, b in (7, -2), (-7, 2), (7.5, -2), (3, 3.0), (np.uint32(5), -3):
        ours, theirs = np.zeros((2, 8))
        compiled(a, b, ours)
        mix(np.asarray(a).item(), b, theirs)
        assert np.array_equal(ours, theirs)
