"""Work that can be done a little at a time, and the store that lets quantities share it."""

from collections.abc import Callable, Hashable, Iterator
from typing import Generic, TypeVar, cast

import numpy as np

from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats

_Result = TypeVar("_Result")

_KEPT_TRIPLES = 2_000_000  # results are kept for this many triples' worth of evaluations
_KEPT_EVALUATIONS = 64
_HASHED = 61  # entries of an array


class Task(Generic[_Result]):
    """A generator of ever better results. The first must be cheap, and the steps short.

    Steps may run on any thread. They depend on nothing that changes, so neither does the last.
    """

    def __init__(
        self, steps: Iterator[_Result], *, factorises: bool = False, takes_turns: bool = False
    ) -> None:
        self._steps = steps
        self.latest = next(steps)
        self.revision = 0  # grows whenever there may be something new to read
        self.done = False
        self.factorises = factorises  # once begun, it may hold a large factorisation
        self.takes_turns = takes_turns  # with the others of its refinement, as it may never end

    def run(self, until: float, deadline: float) -> None:
        for result in self._steps:
            self.latest = result
            self.revision += result is not None
            if clock.now() >= until:
                return
        # One that ends after the deadline may have ended because of it.
        self.done = clock.now() < deadline


class ByValue:
    """An array that no one changes, as a key. Hashing all of it would cost as much as a pass."""

    def __init__(self, values: Floats) -> None:
        self._values = values
        self._hash = hash(values[:: 1 + values.size // _HASHED].tobytes())

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ByValue) and np.array_equal(self._values, other._values)


class Workspace:
    """What evaluations of one MDP have in common. It serves one evaluation at a time."""

    def __init__(self, mdp: MDP) -> None:
        self.mdp = mdp
        self._entries: dict[Hashable, tuple[object, int]] = {}  # with when it was last used
        self._evaluations = 0

    def shared(self, key: Hashable, make: Callable[[], _Result]) -> _Result:
        """`key` must hold every input that the result depends on."""
        entry = self._entries[key][0] if key in self._entries else make()
        self._entries[key] = entry, self._evaluations
        return cast(_Result, entry)

    def tidy(self) -> None:
        """After an evaluation: drop unfinished tasks, and results that have long been idle."""
        kept = min(_KEPT_EVALUATIONS, _KEPT_TRIPLES // self.mdp.live_triples)
        for key, (entry, used) in list(self._entries.items()):
            if self._evaluations - used > kept or (isinstance(entry, Task) and not entry.done):
                del self._entries[key]
        self._evaluations += 1
