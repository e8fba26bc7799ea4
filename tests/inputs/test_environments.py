"""An environment is read as it plays or refused by name, and an MDP plays as it reads."""

import threading

import gymnasium
import numpy as np
import pytest
from gymnasium import wrappers
from gymnasium.envs.toy_text import FrozenLakeEnv, TaxiEnv
from gymnasium.spaces import Discrete
from gymnasium.utils.env_checker import check_env

from phistar import MDP, InputError
from tests.inputs.support import value
from tests.support.random_mdps import random_mdp


def lake(**keywords):
    return gymnasium.make("FrozenLake-v1", **keywords)


def merged(env, state, into):
    return wrappers.TransformObservation(env, lambda s: into if s == state else s, None)


pytestmark = pytest.mark.filterwarnings("error::DeprecationWarning")


class Bonus(gymnasium.Wrapper):
    """Changes only the reward of the goal, which random play does not reach."""

    def step(self, action):
        state, reward, *rest = self.env.step(action)
        return state, reward + (reward > 0), *rest


class NoSlip(FrozenLakeEnv):
    """Every outcome is in the table, but with another probability."""

    def step(self, action):
        outcomes = self.P[self.s][action]
        _, self.s, reward, terminated = outcomes[len(outcomes) // 2]
        return self.s, reward, terminated, False, {}


class OtherStart(FrozenLakeEnv):
    def reset(self, **keywords):
        super().reset(**keywords)
        self.s = 4
        return 4, {}


class Impatient(FrozenLakeEnv):
    patience = 7

    def reset(self, **keywords):
        self.steps = 0
        return super().reset(**keywords)

    def step(self, action):
        *outcome, _, info = super().step(action)
        self.steps += 1
        return *outcome, self.steps >= self.patience, info


class Patient(Impatient):
    """No episode that looks for new outcomes lasts so long."""

    patience = 150


class Tabulated(gymnasium.ObservationWrapper):
    """Brings a table of its own, with the states in reverse."""

    def __init__(self, env):
        super().__init__(env)
        self.initial_state_distrib = np.eye(16)[15]
        self.P = {
            15 - s: {a: [(p, 15 - t, r, d) for p, t, r, d in row] for a, row in rows.items()}
            for s, rows in env.unwrapped.P.items()
        }
        self.lock = threading.Lock()  # cannot be copied

    def observation(self, state):
        return 15 - state


def test_reward_wrappers_are_applied_from_the_inside():
    clipped = wrappers.ClipReward(gymnasium.make("Taxi-v4"), -1, 1)
    assert value(MDP.from_gymnasium(clipped, horizon=20)) == pytest.approx(-11.07)
    doubled = wrappers.TransformReward(wrappers.ClipReward(lake(), 0, 0.25), lambda r: 2 * r)
    assert value(MDP.from_gymnasium(doubled)) == pytest.approx(0.74419029 / 2)


@pytest.mark.parametrize(
    ("make", "horizon"),
    [
        (lambda: "FrozenLake-v1", 100),
        (lambda: wrappers.TimeLimit(lake(), 200), 100),
        (lambda: wrappers.TimeLimit(lake(), 20), 20),
        (lambda: wrappers.TimeLimit(FrozenLakeEnv(), 20), 20),
        (Impatient, 7),
        (lambda: wrappers.TimeLimit(Patient(), 200), 150),
        (lambda: wrappers.FlattenObservation(wrappers.RecordEpisodeStatistics(lake())), 100),
        (lambda: Tabulated(lake()), 100),
        (lambda: wrappers.TimeAwareObservation(lake()), 100),
        (lambda: wrappers.FlattenObservation(wrappers.FrameStackObservation(lake(), 2)), 100),
        (lambda: merged(lake(), 7, 5), 100),  # two holes
        (lambda: lake(render_mode="human"), 100),
    ],
)
def test_what_leaves_the_mdp_alone_is_read_with_the_limit_that_binds(make, horizon):
    mdp = MDP.from_gymnasium(make())
    assert mdp.horizon == horizon
    assert value(mdp) == pytest.approx(value(MDP.from_catalog("frozen_lake", horizon=horizon)))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: Bonus(gymnasium.make("FrozenLake8x8-v1")), "Bonus over FrozenLakeEnv.*reward 2"),
        (lambda: Bonus(TaxiEnv()), "Bonus over TaxiEnv.*reward 21"),
        (NoSlip, "NoSlip.*other probabilities"),
        (OtherStart, "OtherStart.*state 4"),
        (lambda: wrappers.StickyAction(lake(), 0.25), "StickyAction"),
        (lambda: wrappers.NormalizeReward(lake()), "NormalizeReward"),
        (lambda: wrappers.TransformAction(lake(), lambda a: 3 - a, None), "TransformAction"),
        (lambda: wrappers.TransformAction(lake(), int, Discrete(2)), r"actions are Discrete\(2\)"),
        (lambda: wrappers.DelayObservation(lake(), 1), "DelayObservation.*same observation"),
        (lambda: merged(lake(), 1, 0), "same observation"),
        (lambda: merged(TaxiEnv(), 487, 486), "states 486 and 487 give the same observation"),
        (lambda: "FrozenLak-v1", "cannot make"),
    ],
)
def test_what_plays_otherwise_is_refused_by_name(make, words):
    with pytest.raises(InputError, match=words):
        MDP.from_gymnasium(make(), horizon=20)


def test_reading_leaves_the_environment_as_it_was():
    env, twin = (wrappers.ClipReward(lake(), 0, 1) for _ in range(2))
    assert env.reset(seed=3) == twin.reset(seed=3)
    MDP.from_gymnasium(env)
    assert [env.step(3) for _ in range(20)] == [twin.step(3) for _ in range(20)]


@pytest.mark.parametrize("seed", range(6))
def test_an_mdp_plays_to_its_value(seed):
    dense = random_mdp(seed, horizon=3)
    final = np.arange(4.0)
    mdp = MDP.from_arrays(**dense.arguments(), discount=0.8, terminal_rewards=final)
    env = mdp.to_gymnasium()
    check_env(env, skip_render_check=True)
    policy = dense.available / dense.available.sum(axis=2, keepdims=True)
    visits = dense.occupancy(policy)
    expected = (visits * dense.rewards).sum(axis=(1, 2)) @ 0.8 ** np.arange(3)
    expected += 0.8**3 * (visits[-1] * (dense.transitions[-1] @ final)).sum()
    rng, returns = np.random.default_rng(0), np.zeros(600)
    for episode in range(returns.size):
        _, info = env.reset(seed=episode)
        over = False
        while not over:
            action = (
                rng.choice(np.flatnonzero(info["action_mask"])) if info["action_mask"].any() else 0
            )
            _, reward, terminated, truncated, info = env.step(action)
            returns[episode] += reward
            assert truncated == (info["stage"] == 3)
            over = terminated or truncated
    assert returns.mean() == pytest.approx(expected, abs=5 * returns.std() / returns.size**0.5)


@pytest.mark.parametrize(
    "name", ["frozen_lake", "river_swim", "tree", "moca_vs_principle", "bandit"]
)
def test_the_environment_of_an_mdp_is_read_back(name):
    mdp = MDP.from_catalog(name)
    check_env(mdp.to_gymnasium(), skip_render_check=True)
    again = MDP.from_gymnasium(mdp.to_gymnasium())
    assert (again.horizon, again.live_triples) == (mdp.horizon, mdp.live_triples)
    assert value(again) == pytest.approx(value(mdp))


@pytest.mark.parametrize(
    ("make", "axes"),
    [
        (lambda: MDP.from_catalog("frozen_lake"), (3, 2)),
        (lambda: MDP.from_catalog("tree"), (3, 2)),
        (lambda: MDP.from_catalog("minimax_hard"), (4, 3)),
        (lambda: MDP.from_catalog("river_swim", discount=0.9, terminal_rewards=range(6)), (3, 3)),
        (lambda: MDP.from_gymnasium("CliffWalking-v1", horizon=20), (3, 2)),
    ],
)
def test_backward_induction_on_the_arrays_gives_the_value(make, axes):
    mdp = make()
    p, r = mdp.to_arrays()
    assert (p.ndim, r.ndim) == axes
    values = np.zeros(mdp.states)
    for h in reversed(range(mdp.horizon)):
        values = ((r[h] if r.ndim == 3 else r) + (p[h] if p.ndim == 4 else p) @ values).max(axis=1)
    assert values[mdp.table.start_state[0]] == pytest.approx(value(mdp))
