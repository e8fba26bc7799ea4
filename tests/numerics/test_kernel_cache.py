"""Cached machine code follows every source, on a copy of the package in a new process."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import phistar.solvers

OUTER = """
from phistar.solvers.inner import STEP, inner
from phistar.solvers.numerics.compiled import kernel

@kernel
def outer(x):
    return inner(x) + STEP
"""
INNER = """
from phistar.solvers.numerics.compiled import kernel

STEP = {step}

@kernel
def inner(x):
    return {factor} * x
"""
CALL = "from phistar.solvers.outer import outer; print(outer(10), len(outer.stats.cache_hits))"


@pytest.fixture
def solvers(tmp_path):
    copy = tmp_path / "phistar" / "solvers"
    numerics = Path(phistar.solvers.__file__).parent / "numerics"
    shutil.copytree(numerics, copy / "numerics", ignore=shutil.ignore_patterns("__pycache__"))
    (copy.parent / "__init__.py").touch()
    (copy / "outer.py").write_text(OUTER)
    (copy / "inner.py").write_text(INNER.format(factor=2, step=1))
    return copy


def result_and_hits(solvers, cache="cache", home="home"):
    root = solvers.parents[1]
    places = {"NUMBA_CACHE_DIR": str(root / cache), "XDG_CACHE_HOME": str(root / home)}
    command = [sys.executable, "-B", "-c", CALL]
    printed = subprocess.check_output(command, cwd=root, env=os.environ | places)
    return tuple(map(int, printed.split()))


def test_an_edit_to_a_called_kernel_or_a_constant_takes_effect(solvers):
    assert result_and_hits(solvers) == (21, 0)
    assert result_and_hits(solvers) == (21, 1)
    (solvers / "inner.py").write_text(INNER.format(factor=3, step=1))
    assert result_and_hits(solvers) == (31, 0)
    (solvers / "inner.py").write_text(INNER.format(factor=3, step=5))
    assert result_and_hits(solvers) == (35, 0)


@pytest.mark.skipif(sys.platform != "linux", reason="XDG_CACHE_HOME is Linux's")
def test_a_folder_that_cannot_be_written_is_passed_over(solvers):
    (solvers.parents[1] / "file").touch()  # not even root can make a folder inside a file
    assert result_and_hits(solvers, cache="file/cache", home="file/home") == (21, 0)
    assert result_and_hits(solvers, cache="file/cache") == (21, 0)
    assert result_and_hits(solvers, cache="file/cache") == (21, 1)


def test_a_file_that_was_cut_short_is_compiled_again(solvers):
    result_and_hits(solvers)
    for file in solvers.parents[1].rglob("*.nbc"):
        file.write_bytes(file.read_bytes()[:100])
    assert result_and_hits(solvers) == (21, 0)
