"""The one episode loop: think, check the goal, play an episode, count it.

It is compiled once for each rule, with the rule's three functions inside. Each of them takes the
learner, and whatever arrays of its `own` the algorithm has put in the phase.
"""

from collections.abc import Callable, Generator
from typing import Any, NamedTuple, TypeVar

import numpy as np

from phistar.solvers.learners.memory import Learner, count_transition
from phistar.solvers.learners.records import NONE, Record, Records
from phistar.solvers.learners.world import World, draw_reward, draw_successor
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.compiled import inlined, lean_kernel

# The episodes after which the statistic is traced: ten a decade, past any possible run.
TRACED = np.append(0, np.unique(np.round(np.logspace(0, 16, 161)))).astype(np.int64)

Place = tuple[int, int, int]  # stage, state and action
Think = Callable[[Learner, Any], int]  # updates the policy and the statistic; returns its work
Choose = Callable[[Learner, Any, int, int], Place]  # from a stage and state; NONE ends the episode
Observe = Callable[[Learner, Any], None]  # after an episode, which is in `learner.path`
Rule = Callable[[World, Records, Learner, Any, int, int], bool]

_Function = TypeVar("_Function", bound=Callable[..., Any])


class Phase(NamedTuple):
    """Play this rule until the goal that was set with `Learner.begin` is met."""

    rule: Rule
    own: Any = ()


Phases = Generator[Phase | None, None, None]  # None only lets the clock be read


def kernel_of(name: str) -> Callable[[_Function], _Function]:
    """For a closure. Machine code is stored and linked by name, so each needs its own."""

    def compile_closure(function: _Function) -> _Function:
        function.__name__ = function.__qualname__ = f"{function.__name__}_{name}"
        return lean_kernel(function)

    return compile_closure


@inlined
def _think_nothing(learner: Learner, own: Any) -> int:
    return 0


@inlined
def _choose_as_planned(learner: Learner, own: Any, h: int, s: int) -> Place:
    return h, s, learner.nodes[h, s].choice


@inlined
def observe_nothing(learner: Learner, own: Any) -> None:
    pass


def rule(
    name: str,
    think: Think = _think_nothing,
    choose: Choose = _choose_as_planned,
    observe: Observe = observe_nothing,
    *,
    jumps: bool = False,
) -> Rule:
    """Only a rule that `jumps`, as with a generative model, may choose another stage and state."""

    @kernel_of(name)
    def play(
        world: World, random: Records, learner: Learner, own: Any, last_episode: int, work: int
    ) -> bool:
        """Play until the phase's goal is met (True), or the episodes or the work allowed run out.

        No state is kept here, so how a run is cut into calls makes no difference.
        """
        state = learner.registers[0]
        horizon, ended, _ = learner.cells.shape
        while True:
            if not state.planned:
                work -= think(learner, own)
                _trace(state, learner.trace)
            if state.due == 0 or state.statistic <= state.threshold:
                return True
            if state.episodes >= state.until:
                return True
            if state.episodes >= last_episode or work <= 0:
                return False
            s = draw_successor(world, world.first_outcome.size - 2, random[0])
            for step in range(horizon):
                h, a = step, NONE
                if jumps or s != ended:
                    h, s, a = choose(learner, own, step, s)
                s = _take_step(world, random[0], learner, learner.path[step], h, s, a)
            state.episodes += 1
            state.planned = False
            observe(learner, own)
            work -= horizon

    return play


@inlined
def _trace(state: Record, trace: Floats) -> None:
    state.planned = True
    if state.covers:
        state.statistic = state.missing
    if state.episodes == TRACED[state.traced]:
        trace[state.traced] = state.statistic
        state.traced += 1


@inlined
def _take_step(
    world: World, random: Record, learner: Learner, step: Record, h: int, s: int, a: int
) -> int:
    """Draw what follows a triple, and count it. Returns the next state."""
    state = learner.registers[0]
    if a == NONE:
        step.state, step.reward = NONE, state.ending_reward
        return int(learner.cells.shape[1])
    successor = draw_successor(world, world.row[h, s, a], random)
    step.state, step.action, step.successor = s, a, successor
    cell = learner.cells[h, s, a]
    was_short = cell.visits < cell.target
    cell.visits += 1
    if was_short:
        state.missing -= 1
        if cell.visits >= cell.target:
            state.due -= cell.due
    if state.learns:
        count_transition(learner, h, s, a, successor)
    if world.reward.size:
        step.reward = draw_reward(world, h, s, a, random)
        cell.earned += step.reward
    return successor
