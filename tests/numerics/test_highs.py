import subprocess
import sys
import threading

import highspy
import numpy as np
import pytest
from scipy import sparse

from phistar.solvers.errors import InternalError
from phistar.solvers.numerics import highs
from phistar.solvers.numerics.columns import Columns


def model():
    matrix = sparse.random_array((150, 450), density=0.1, random_state=0, format="csc")
    columns = Columns(matrix.indptr, matrix.indices, matrix.data)
    ones = np.ones(450)
    return highs.highs_model(columns, matrix @ ones, ones, 9 * ones, solver="simplex")


def test_a_run_in_steps_ends_at_the_optimum(monkeypatch):
    monkeypatch.setattr(highs, "_SLICE", 0.001)
    whole, stepped = model(), model()
    whole.run()
    for _ in highs.highs_run(stepped):
        pass
    assert stepped.getObjectiveValue() == whole.getObjectiveValue()


def test_a_run_that_is_given_up_stops(monkeypatch):
    monkeypatch.setattr(highs, "_SLICE", 0)
    abandoned, before = model(), set(threading.enumerate())
    steps = highs.highs_run(abandoned)
    next(steps)
    (running,) = set(threading.enumerate()) - before
    steps.close()
    running.join()
    assert abandoned.getModelStatus() == highspy.HighsModelStatus.kInterrupt


@pytest.mark.parametrize("last", ["pass", "steps.close()"])
def test_python_ends_cleanly_during_a_run(last):
    script = (
        f"import runpy; own = runpy.run_path({__file__!r}); own['highs']._SLICE = 0\n"
        f"steps = own['highs'].highs_run(own['model']()); next(steps); {last}"
    )
    ended = subprocess.run([sys.executable, "-c", script], capture_output=True, timeout=120)
    assert (ended.returncode, ended.stderr) == (0, b"")


def one_variable(entry, rhs, **options):
    columns = Columns(np.array([0, 1]), np.array([0]), np.array([entry]))
    return highs.highs_model(columns, np.array([rhs]), np.ones(1), np.full(1, np.inf), **options)


def test_a_huge_entry_is_kept():
    assert one_variable(1e17, 1.0).getNumNz() == 1


@pytest.mark.parametrize(
    ("entry", "rhs", "options", "refused"),
    [(np.inf, 1.0, {}, "columns"), (1.0, np.inf, {}, "rows"), (1.0, 1.0, {"solvr": 1}, "solvr")],
)
def test_what_highs_refuses_is_an_error(entry, rhs, options, refused):
    with pytest.raises(InternalError, match=refused):
        one_variable(entry, rhs, **options)
