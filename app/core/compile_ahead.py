"""A second process for the first answer after installing, which has kernels to compile."""

import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress

from numba.core import event

from phistar.solvers.inputs.constructors import MDP
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES, evaluate
from phistar.solvers.numerics.child import Child
from phistar.solvers.numerics.compiled import Listener
from phistar.solvers.numerics.machine import cores

# Those with the most kernels of their own. The first process is busy with the flows' for as long.
_AHEAD = "bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound", "pedel"
_begun = threading.Event()  # once in a process is enough


@contextmanager
def compiling_ahead(names: Sequence[str] | None) -> Iterator[None]:
    """Once a kernel is missing from the cache, another process compiles for some of `names`."""
    names = names or DEFAULT_QUANTITIES
    ahead = [name for name in _AHEAD if name in names]

    def begin() -> None:
        if not _begun.is_set():
            _begun.set()
            with suppress(OSError):  # where no process may start, this one compiles it all
                stack.enter_context(Child(_compile_for, ahead))

    with ExitStack() as stack:
        if 0 < len(ahead) < len(names) and cores() > 1:
            stack.enter_context(event.install_listener("numba:compile", Listener(begin)))
        yield


def _compile_for(names: Sequence[str]) -> None:
    mdp = MDP.from_catalog("river_swim", horizon=6)
    for name in names:
        evaluate(mdp, [name])
