"""A second process for the first answer after installing, which has kernels to compile."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, nullcontext, suppress

from numba.core import event

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.constructors import MDP
from phistar.solvers.measures.evaluate import DEFAULT_QUANTITIES, evaluate
from phistar.solvers.numerics.child import Child
from phistar.solvers.numerics.machine import cores


def compiling_ahead(names: Sequence[str] | None) -> AbstractContextManager[None]:
    """Once a kernel is missing from the cache, another process compiles for the last quantities."""
    names = names or DEFAULT_QUANTITIES
    return _watching(names) if len(names) > 1 and cores() > 1 else nullcontext()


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
                self._stack.enter_context(Child(_compile_for, self._names[::-1]))

    def on_end(self, _: object) -> None:
        pass


def _compile_for(names: Sequence[str]) -> None:
    mdp = MDP.from_catalog("river_swim", horizon=6)
    for name in names:
        with suppress(InputError):
            evaluate(mdp, [name])
