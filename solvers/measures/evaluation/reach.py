"""Bounds on the reachability W, which narrow while it is being computed.

W can take longer than the time limit. Until it is known, it is bounded by uniform play, and on a
large MDP then by a sketch, which is far quicker than W itself.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from phistar.solvers.mdp.log_visits import log_occupancy, log_reachability
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.mdp.reach_sketch import ReachSketch, worth_sketching
from phistar.solvers.measures.evaluation.workspace import Task, Workspace
from phistar.solvers.numerics.logs import LogRange
from phistar.solvers.numerics.machine import cores


class Reach:
    def __init__(self, workspace: Workspace) -> None:
        self._mdp = mdp = workspace.mdp
        self._shared = workspace.shared
        self._sketch = self._shared(
            "sketch", lambda: ReachSketch(mdp) if worth_sketching(mdp) else None
        )
        self.exact: Task[Any] = self._shared("reaching", lambda: Task(self._steps()))

    @property
    def sketches(self) -> tuple[Task[None], ...]:
        """One for each core, while a sketch is of use."""
        count = 0 if self._sketch is None or self.exact.done else cores()
        keys = [("sketching", core) for core in range(count)]
        return tuple(self._shared(key, lambda: Task(self._sketch_steps())) for key in keys)

    @property
    def tasks(self) -> tuple[Task[None], ...]:
        return *self.sketches, self.exact

    def bounds(self) -> LogRange:
        """By triple."""
        if self.exact.done:
            return self._shared("reach", lambda: log_reachability(self._mdp))
        rough, sketch = self._shared("rough reach", self._by_uniform_play), self._sketch
        if sketch is None or not sketch.done:
            return rough
        return self._shared("sketched reach", lambda: sketch.narrowed(rough))

    def _by_uniform_play(self) -> LogRange:
        mdp = self._mdp
        visits = log_occupancy(mdp, uniform_policy(mdp)).low
        return LogRange(visits + np.log(mdp.node_actions)[mdp.triple_node], np.zeros(visits.size))

    def _sketch_steps(self) -> Iterator[None]:
        yield
        while self._sketch and not self._sketch.advance():
            yield

    def _steps(self) -> Iterator[ReachSketch | None]:
        yield from self._sketch_steps()
        yield self._sketch  # a result tells readers that the bounds have changed
        while not self._mdp.reachability.advance():
            yield None
