import threading

import numpy as np
import pytest

from phistar.solvers.numerics.blas import one_blas_thread
from phistar.solvers.numerics.compiled import lean_kernel
from phistar.solvers.numerics.mailbox import (
    STOP,
    next_job,
    post,
    report_done,
    taken_back,
    with_helper,
)
from phistar.solvers.numerics.spare_core import both, lending


@lean_kernel
def count_jobs(box, leading, done):
    """Entry 0 counts the jobs that were not done by the time that the leader went on."""
    while not leading:
        job = next_job(box)
        if job == STOP:
            return
        done[job] += 1
        report_done(box)
    for job in range(1, done.size):
        post(box, job)
        if taken_back(box):
            done[job] += 1
        done[0] += done[job] == 0
    post(box, STOP)


@pytest.mark.parametrize("lent", [False, True])
def test_each_job_is_done_once_and_in_time(lent):
    done = np.zeros(200_000, np.int64)
    count_jobs(np.zeros(16, np.int64), True, done[:1])
    with lending(lent), one_blas_thread():
        with_helper(lambda box, leading: count_jobs(box, leading, done), wanted=True)
    assert done[0] == 0 and (done[1:] == 1).all()


def test_the_helper_leaves_when_the_leader_is_interrupted():
    left = threading.Event()

    def call(box, leading):
        if leading:
            raise KeyboardInterrupt
        count_jobs(box, leading, np.zeros(1, np.int64))
        left.set()

    with lending(True), one_blas_thread(), pytest.raises(KeyboardInterrupt):
        with_helper(call, wanted=True)
    assert left.wait(60)


def test_an_error_on_the_spare_core_reaches_the_caller():
    begun = threading.Event()

    def fail():
        begun.set()
        raise MemoryError

    with lending(True), one_blas_thread(), pytest.raises(MemoryError):
        both(lambda: begun.wait(60), fail)
