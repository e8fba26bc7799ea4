import math
import os
import time

from phistar.solvers.numerics.child import Child


def test_it_returns_the_result_from_another_process():
    with Child(os.getpid) as child:
        assert child.wait()
    assert child.result not in (None, os.getpid())


def test_a_call_that_fails_has_no_result():
    with Child(math.sqrt, -1) as child:
        assert child.wait()
    assert child.result is None


def test_leaving_ends_a_call_that_would_never_return():
    with Child(time.sleep, 1e6) as child:
        assert not child.wait(0.01)
    assert child.wait(0) and child.result is None
