"""Cached machine code follows every source, on a copy of the package in a new process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import phistar.solvers

OUTER = """
from phistar.solvers import inner
from phistar.solvers.numerics.compiled import kernel

@kernel
def outer(x):
    return inner.inner(x) + inner.STEP
"""
INNER = """
from phistar.solvers.numerics.compiled import kernel

STEP = {step}

@kernel
def inner(x):
    return {factor} * x
"""
TWICE = """
from phistar.solvers.numerics.compiled import kernel

def twice(function):
    return kernel(lambda x: function(function(x)))
"""
CALL = """
from phistar.solvers import inner, outer, twice
called = {called}
print(called(10), len(called.dispatcher.stats.cache_hits))
"""


@pytest.fixture
def solvers(tmp_path):
    copy = tmp_path / "phistar" / "solvers"
    numerics = Path(phistar.solvers.__file__).parent / "numerics"
    shutil.copytree(numerics, copy / "numerics", ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    (copy / "outer.py").write_text(OUTER)
    (copy / "twice.py").write_text(TWICE)
    (copy / "inner.py").write_text(INNER.format(factor=2, step=1))
    return copy


def result_and_hits(solvers, cache="cache", home="home", called="outer.outer"):
    root = solvers.parents[1]
    places = {"NUMBA_CACHE_DIR": str(root / cache), "XDG_CACHE_HOME": str(root / home)}
    command = [sys.executable, "-B", "-c", CALL.format(called=called)]
    printed = subprocess.check_output(command, env=os.environ | places | {"PYTHONPATH": str(root)})
    return tuple(map(int, printed.split()))


def test_an_edit_to_a_called_kernel_or_a_constant_takes_effect(solvers):
    assert result_and_hits(solvers) == (21, 0)
    assert result_and_hits(solvers) == (21, 1)
    (solvers / "inner.py").write_text(INNER.format(factor=3, step=5))
    assert result_and_hits(solvers) == (35, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's")
def test_a_folder_that_cannot_be_written_is_passed_over(solvers):
    (solvers.parents[1] / "file").touch()  # not even root can make a folder inside a file
    assert result_and_hits(solvers, cache="file/cache", home="file/home") == (21, 0)
    assert result_and_hits(solvers, cache="file/cache") == (21, 0)
    assert result_and_hits(solvers, cache="file/cache") == (21, 1)


def test_a_closure_is_cached_until_a_kernel_that_it_holds_changes(solvers):
    called = "twice.twice(inner.inner)"
    assert result_and_hits(solvers, called=called) == (40, 0)
    assert result_and_hits(solvers, called=called) == (40, 1)
    (solvers / "inner.py").write_text(INNER.format(factor=3, step=1))
    assert result_and_hits(solvers, called=called) == (90, 0)


@pytest.mark.parametrize(("files", "kept"), [("*.nbc", 100), ("*.nbi", 0)])
def test_a_file_that_was_cut_short_is_compiled_again(solvers, files, kept):
    result_and_hits(solvers)
    for file in solvers.parents[1].rglob(files):
        file.write_bytes(file.read_bytes()[:kept])
    assert result_and_hits(solvers) == (21, 0)
