import threading

import pytest

from phistar.solvers.numerics.blas import one_blas_thread
from phistar.solvers.numerics.spare_core import both, lending


def test_an_error_on_the_spare_core_reaches_the_caller():
    begun = threading.Event()

    def fail():
        begun.set()
        raise MemoryError

    with lending(True), one_blas_thread(), pytest.raises(MemoryError):
        both(lambda: begun.wait(60), fail)
