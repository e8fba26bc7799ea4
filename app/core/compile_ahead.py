"""A second process for the first answer after installing, which has kernels to compile."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from numba.core import event

from phistar.solvers.inputs.constructors import MDP
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES, evaluate
from phistar.solvers.numerics.child import Child
from phistar.solvers.numerics.machine import cores

# Those with the most kernels of their own. The first process is busy with the flows' for as long.
_AHEAD = "bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound", "pedel"


def compiling_ahead(names: Sequence[str] | None) -> AbstractContextManager[None]:
    """Once a kernel is missing from the cache, another process compiles for some of `names`."""
    names = names or DEFAULT_QUANTITIES
    ahead = [name for name in _AHEAD if name in names]
    return _watching(ahead) if 0 < len(ahead) < len(names) and cores() > 1 else nullcontext()


@contextmanager
def _watching(names: Sequence[str]) -> Iterator[None]:
    with ExitStack() as stack, event.install_listener("numba:compile", _Starter(stack, names)):
        yield


class _Starter(event.Listener):  # type: ignore[misc]
    started = False  # once in a process is enough

    def __init__(self, stack: ExitStack, names: Sequence[str]) -> None:
        self._stack, self._names = stack, names

    def on_start(self, _: object) -> None:
        if not _Starter.started:
            _Starter.started = True
            with suppress(OSError):  # where no process may start, this one compiles it all
                self._stack.enter_context(Child(_compile_for, self._names))

    def on_end(self, _: object) -> None:
        pass


def _compile_for(names: Sequence[str]) -> None:
    mdp = MDP.from_catalog("river_swim", horizon=6)
    for name in names:
        evaluate(mdp, [name])
