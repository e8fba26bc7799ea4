"""Playing policies that are given, with no planning."""

import math

import numpy as np

from phistar.solvers.learners.loop import Phase, Place, rule
from phistar.solvers.learners.memory import Learner
from phistar.solvers.numerics.arrays import Floats, Indices, Ints, frozen
from phistar.solvers.numerics.compiled import inlined
from phistar.solvers.numerics.draws import uniform

ANY_ACTION = np.iinfo(np.uint32).max  # in a mixture's policy: one of those available, uniformly

_Mixture = tuple[Indices, Ints, Ints]  # the policies, their order, and the one in play


def play_policy(policy: Floats) -> Phase:
    """A stochastic policy, [h][s][a]."""
    return Phase(_POLICY, frozen(policy, np.float64))


def play_mixture(policies: Indices, order: Ints) -> Phase:
    """One of the policies, [k][h][s], an episode: going round `order`, or drawn if it is empty."""
    return Phase(_MIXTURE, (policies, order, np.zeros(1, np.int64)))


@inlined
def draw_action(learner: Learner, policy: Floats, h: int, s: int) -> Place:
    chance, action = uniform(learner.registers[0]), 0
    for a in range(policy.shape[2]):
        if policy[h, s, a] > 0:
            action = a
            chance -= policy[h, s, a]
            if chance < 0:
                break
    return h, s, action


@inlined
def _draw_policy(learner: Learner, mixture: _Mixture) -> int:
    state, (policies, order, in_play) = learner.registers[0], mixture
    if order.size:
        in_play[0] = order[state.episodes % order.size]
    else:
        in_play[0] = math.floor(uniform(state) * len(policies))
    return 0


@inlined
def _follow(learner: Learner, mixture: _Mixture, h: int, s: int) -> Place:
    policies, _, in_play = mixture
    if policies[in_play[0], h, s] != ANY_ACTION:
        return h, s, int(policies[in_play[0], h, s])
    action = seen = 0
    for a in range(learner.cells.shape[2]):
        if learner.cells[h, s, a].available:
            seen += 1
            action = a if uniform(learner.registers[0]) * seen < 1 else action
    return h, s, action


_POLICY = rule("policy", choose=draw_action)
_MIXTURE = rule("mixture", _draw_policy, _follow)
