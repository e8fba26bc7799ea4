"""`plan_and_check` and `Identifier`, on environments that are played here, step by step."""

import json
import runpy
from pathlib import Path

import numpy as np
import pytest

from phistar import MDP, Identifier, InputError, simulate

P = np.array([[[0.7, 0.3], [0.2, 0.8]], [[0.5, 0.5], [0.9, 0.1]]])
R = np.array([[0.1, 0.0], [0.9, 0.6]])
RECIPE = "identify_in_gymnasium.py"
SIZES = {"states": 2, "actions": 2, "horizon": 3}


def play(policy, random, ending=0.0):
    steps, state = [], 0
    for stage in range(3):
        action = int(policy[stage, state].argmax())
        following = int(random.random() < P[state, action, 1])
        steps.append((state, action, float(random.random() < R[state, action]), following))
        if random.random() < ending:
            break
        state = following
    return steps


def true_gap(policy, ending=0.0, discount=1.0):
    best = own = np.zeros(2)
    for stage in reversed(range(3)):
        best = (R + discount * (1 - ending) * P @ best).max(axis=1)
        own = (R + discount * (1 - ending) * P @ own)[[0, 1], policy[stage]]
    return best[0] - own[0]


def model(transitions=P, rewards=R, **fields):
    return MDP.from_arrays(transitions, rewards, horizon=3, layout="state_first", **fields)


def hidden_jump(chance):
    """Action 1 pays 0.011 more, by a rare jump to the state that pays."""
    transitions = np.array([[[1, 0], [1 - chance, chance]], [[0, 1], [0, 1]]])
    rewards = [[0.01, 0], [1, 1]]
    return MDP.from_arrays(transitions, rewards, horizon=2, layout="state_first")


@pytest.mark.parametrize("guess", [None, hidden_jump(0.0)])
def test_a_jump_just_past_epsilon_is_missed_at_most_delta_of_the_time(guess):
    options = {"epsilon": 0.02, "delta": 0.2, "runs": 50, "bounds": False, "guess": guess}
    summary = simulate(hidden_jump(0.0305), "plan_and_check", **options).summary
    assert summary.stopped == 50 and summary.failures <= 10


def test_it_finds_the_end_of_a_lock_that_changes_by_stage():
    horizon, keys = 12, np.random.default_rng(0).integers(0, 3, 12)
    rows = [[h, 0, a, int(a != keys[h]), 1] for h in range(horizon) for a in range(3)]
    rows += [[h, 1, a, 1, 1] for h in range(horizon) for a in range(3)]
    paid = [[horizon - 1, 0, int(keys[-1]), 1.0]]
    mdp = MDP.from_sparse(
        rows, sparse_rewards=paid, reward_axes="stage_state_action", horizon=horizon
    )
    summary = simulate(mdp, "plan_and_check", runs=2, bounds=False).summary
    assert summary.stopped == 2 and summary.largest_error == 0 and summary.mean < 3**horizon / 10


def test_a_guess_may_be_json_and_must_fit():
    spec = {"transitions": P.tolist(), "rewards": R.tolist(), "layout": "state_first"}
    runs = [
        simulate(model(), "plan_and_check", runs=1, bounds=False, guess=guess).runs[0].episodes
        for guess in (model(), spec)
    ]
    assert runs[0] == runs[1]
    with pytest.raises(InputError, match="guess has 4 stages, and not 3"):
        simulate(model(), "plan_and_check", guess=spec | {"horizon": 4})


@pytest.mark.parametrize(
    ("options", "ending"),
    [
        ({"reward_range": (0, 1)}, 0.0),
        ({"reward_range": (0, 1), "pooled_counts": True, "discount": 0.8}, 0.2),
        ({"rewards": R, "guess": model(P[::-1])}, 0.2),
        ({"rewards": R, "guess": model(), "known_support": True}, 0.0),
    ],
)
def test_its_gap_holds_at_all_times_and_reaches_epsilon(options, ending):
    finder, random = Identifier(**SIZES, epsilon=0.2, **options), np.random.default_rng(1)
    while not finder.done:
        finder.record(play(finder.policy(), random, ending))
        if finder.done or finder.episodes % 100 == 0:
            assert true_gap(finder.recommend(), ending, options.get("discount", 1)) <= finder.gap
    assert finder.gap <= 0.2 and 0 < finder.episodes < 20_000


def finished(finder, episode):
    while not finder.done:
        finder.record(play(finder.policy(), np.random.default_rng(episode)))
        episode += 1
    return finder.episodes, finder.gap, finder.recommend().tolist()


def test_it_goes_on_exactly_from_a_file(tmp_path):
    def made():
        return Identifier(**SIZES, reward_range=(0, 1), epsilon=0.4, guess=model())

    finder = made()
    while not finder.done:
        finder.record(play(finder.policy(), np.random.default_rng(finder.episodes)))
        if finder.episodes % 97 == 1:
            finder.save(tmp_path / "finder.json")
            finder = Identifier.load(tmp_path / "finder.json")
    assert finished(finder, 0) == finished(made(), 0)


def test_a_file_of_version_1_opens():
    path = Path(__file__).with_name("identifier_v1.json")
    finder = Identifier.load(path)
    assert finder.episodes == json.loads(path.read_text())["episodes"] > 0
    _, gap, policy = finished(finder, finder.episodes)
    assert true_gap(np.array(policy)) <= gap <= 0.4


@pytest.mark.parametrize(
    ("steps", "cause"),
    [
        ([("a", 0, 2.0, "b")], "Step 0: the reward is 2, outside reward_range"),
        ([("a", 0, 0, "b"), ("a", 0, 0, "a")], "Step 0: its next state is not"),
        ([("c", 0, 0, "a")], "not among the declared states"),
        ([("a", 0, 0, "a")] * 4, "4 steps, and the horizon is 3"),
        ([("b", 1, 0, "a")], "is not available"),
        ([("a", 0)], "list of \\(state, action, reward, next state\\)"),
    ],
)
def test_an_episode_that_contradicts_the_options_is_refused_and_not_counted(steps, cause):
    sizes = SIZES | {"states": ["a", "b"], "available": [[1, 1], [1, 0]]}
    finder = Identifier(**sizes, reward_range=(0, 1))
    with pytest.raises(InputError, match=cause):
        finder.record(steps)
    assert finder.episodes == 0


def test_an_episode_that_was_cut_short_has_not_ended(tmp_path):
    for cut_short, next_state in (True, 1), (False, 2):
        finder = Identifier(**SIZES, reward_range=(0, 1))
        finder.record([(0, 0, 0.0, 1)], cut_short=cut_short)
        finder.save(tmp_path / "finder.json")
        assert json.loads((tmp_path / "finder.json").read_text())["counts"][1][0] == next_state


def test_the_gymnasium_recipe_proves_a_good_policy():
    recipe = runpy.run_path(str(Path(__file__).parents[2] / "examples/recipes" / RECIPE))
    policy, rows, best = recipe["finder"].recommend(), recipe["env"].unwrapped.P, np.zeros(16)
    own = best

    def q(later, s, a):
        return sum(p * (r + later[t] * (not ended)) for p, t, r, ended in rows[s][a])

    for stage in reversed(range(recipe["HORIZON"])):
        best = [max(q(best, s, a) for a in range(4)) for s in range(16)]
        own = [q(own, s, policy[stage, s]) for s in range(16)]
    assert best[0] - own[0] <= recipe["finder"].gap <= 0.1
