"""`phistar.Collector`, played against dense arrays."""

import json
import pickle
from pathlib import Path

import numpy as np
import pytest

import phistar
from tests.support.random_mdps import DenseMDP, random_mdp

SWIM = [[0, 0, 0, 1], [0, 1, 0, 0.6], [0, 1, 1, 0.4], [1, 0, 1, 1], [1, 1, 2, 1]]
NAMES = {"states": ["bank", "river", "sea"], "actions": ["rest", "swim"]}


def river(**fields):
    return phistar.MDP.from_sparse(SWIM, horizon=3, terminal_states=["sea"], **NAMES, **fields)


def draw(chances, rng):
    return int((chances.cumsum() <= rng.random() * chances.sum()).sum())


def play(dense, policy, rng):
    steps, state = [], draw(dense.initial, rng)
    while len(steps) < dense.shape[0] and not dense.terminal[state]:
        action = draw(policy[len(steps), state], rng)
        steps.append((state, action))
        state = draw(dense.transitions[len(steps) - 1, state, action], rng)
    return steps


def collect(dense, collector, rng, most=5000):
    counts = np.zeros(dense.shape)
    while not collector.done and collector.episodes < most:
        steps = play(dense, collector.policy(), rng)
        collector.record(steps)
        counts[np.arange(len(steps)), *np.transpose(steps)] += 1
    return counts


@pytest.mark.parametrize("pooled", [False, True])
@pytest.mark.parametrize("seed", range(10))
def test_it_stops_when_the_target_is_met_and_no_sooner(seed, pooled):
    dense, rng = random_mdp(seed), np.random.default_rng(seed)
    target = [1, 2.5, rng.integers(4, size=dense.shape[1:])][seed % 3]
    collector = phistar.Collector(dense.build(), target, pooled=pooled, seed=seed)
    live = dense.live().any(axis=0) if pooled else dense.live()
    counts = 0
    while not collector.done:
        assert (counts < live * target).any()
        policy = collector.policy()
        assert np.allclose(policy.sum(axis=2)[:, ~dense.terminal], 1)
        assert not policy[~dense.available].any()
        made = collect(dense, collector, rng, collector.episodes + 1)
        counts += made.sum(axis=0) if pooled else made
        assert (collector.missing == np.maximum(np.ceil(live * target) - counts, 0)).all()
    assert (counts >= live * target).all()
    assert (collector.collected == counts).all()


def test_it_takes_fewer_episodes_than_the_indicator_learner():
    """Tries for a rare state mostly land in the common one, so that needs no trips of its own."""
    transitions, available = np.zeros((2, 3, 4, 3)), np.ones((2, 3, 4), bool)
    transitions[..., 1] = 1
    transitions[:, 0, 0] = 0, 0.8, 0.2
    available[:, 0, 2:] = available[:, 2, 1:] = False
    dense = DenseMDP(transitions, 0.0 * available, available, np.zeros(3, bool), np.eye(3)[0], True)
    mdp, target, episodes = dense.build(), [[0, 0, 0, 0], [20] * 4, [20, 0, 0, 0]], []
    for seed in range(20):
        collector = phistar.Collector(mdp, target, seed=seed)
        collect(dense, collector, np.random.default_rng(seed))
        episodes.append(collector.episodes)
    theirs = phistar.simulate(mdp, "indicator", known_transitions=True, target=target, runs=40)
    fewest = phistar.analyze(mdp, quantities="coverage", target=target)["coverage"].value
    assert np.mean(episodes) < 1.25 * fewest
    assert np.mean(episodes) < np.mean([run.episodes for run in theirs.runs])


def test_a_pooled_plan_leaves_a_loop_that_it_has_met():
    """Each of 10 states has a loop and a step on. Paying at every stage would take 11 episodes."""
    mdp = phistar.MDP.from_next_state([[s, (s + 1) % 10] for s in range(10)], horizon=60)
    collector = phistar.Collector(mdp, pooled=True)
    while not collector.done:
        policy, state, steps = collector.policy(), 0, []
        for stage in range(60):
            steps.append((state, policy[stage, state].argmax()))
            state = (state + steps[-1][1]) % 10
        collector.record(steps)
    assert collector.episodes <= 4


def test_what_is_collected_counts_and_agrees_with_the_analysis():
    dense = random_mdp(3)
    mdp, rng = dense.build(), np.random.default_rng(0)
    given = np.minimum(rng.integers(4, size=dense.shape), 3.0)
    collector = phistar.Collector(mdp, 2, collected=given)
    assert (collector.missing == dense.live() * np.maximum(2 - given, 0)).all()
    assert (collect(dense, collector, rng) + given == collector.collected).all()
    left = phistar.analyze(mdp, quantities="coverage", target=2, collected=collector.collected)
    assert left["coverage"].value == 0
    assert phistar.Collector(mdp, 2, collected=collector.collected, pooled=True).done


@pytest.mark.parametrize(("target", "pooled"), [("proportional", False), (3, False), (9, True)])
def test_a_resumed_collector_goes_on_as_it_would_have(tmp_path, target, pooled):
    dense = random_mdp(1)
    first = phistar.Collector(dense.build(), target, pooled=pooled, seed=None)
    collect(dense, first, np.random.default_rng(0), most=4)
    first.save(tmp_path / "saved.json")
    assert [path.name for path in tmp_path.iterdir()] == ["saved.json"]
    loaded = phistar.Collector.load(tmp_path / "saved.json", dense.build())
    others = loaded, pickle.loads(pickle.dumps(first))
    rest = collect(dense, first, np.random.default_rng(1))
    for other in others:
        assert other.episodes == 4
        assert (collect(dense, other, np.random.default_rng(1)) == rest).all()


def test_a_file_of_version_1_opens_and_others_are_refused(tmp_path):
    saved = Path(__file__).with_name("collector_v1.json")
    collector = phistar.Collector.load(saved, river())
    assert (collector.episodes, collector.missing.sum()) == (1, 17)
    with pytest.raises(phistar.InputError, match=r"no collector for this MDP.*shape"):
        phistar.Collector.load(saved, phistar.MDP.from_catalog("bandit"))
    (tmp_path / "later.json").write_text(saved.read_text().replace('"version":1', '"version":3'))
    with pytest.raises(phistar.InputError, match="version is 3"):
        phistar.Collector.load(tmp_path / "later.json", river())


def test_steps_by_name_by_number_and_from_1():
    from_1 = phistar.MDP.from_sparse(
        np.add(SWIM, [1, 1, 1, 0]), horizon=3, terminal_states=[3], index_base=1
    )
    for mdp, steps in [
        (river(), [("bank", "swim"), ("river", 1)]),
        (river(), np.array([[0.0, 1.0], [1.0, 1.0]])),
        (river(), zip([0, np.int8(1)], np.array(["swim", "swim"]), strict=True)),
        (from_1, [(1, 2), (2, 2)]),
    ]:
        collector = phistar.Collector(mdp)
        collector.record(steps)
        assert np.argwhere(collector.collected).tolist() == [[0, 0, 1], [1, 1, 1]]


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([(1, 0)] * 3, r"impossible.*no episode starts in state 1 \('river'\)"),
        ([(0, 0), (1, 0), (1, 0)], r"impossible.*'rest'.*'bank'.*'river'\) at stage 1"),
        ([(0, 1), (1, 0), (0, 0)], r"impossible.*'bank'\) at stage 2"),
        ([(0, 1), (1, 1), (2, 0)], "impossible.*leave that step out"),
        ([(0, 1), (1, 0)], "impossible.*ends after 2 of 3"),
        ([], "impossible.*ends after 0 of 3"),
        ([(0, 0)] * 4, "4 steps, but the horizon is 3"),
        ([(0, -1)], "action is -1.*0 to 1"),
        ([(0.5, 0)], "state is 0.5"),
        ([(0, True)], "action is true"),
        ([("bnak", 0)], "Did you mean 'bank'"),
        ([(0, 0, 1.0)], r"list of \(state, action\)"),
        (None, r"list of \(state, action\)"),
    ],
)
def test_a_wrong_trajectory_is_named_and_not_counted(steps, words):
    collector = phistar.Collector(river())
    with pytest.raises(phistar.InputError, match=words):
        collector.record(steps)
    assert (collector.episodes, collector.collected.sum()) == (0, 0)


def test_an_unavailable_action_and_an_interrupted_episode():
    collector = phistar.Collector(river(available=[[1, 1], [0, 1], [1, 1]]))
    with pytest.raises(phistar.InputError, match=r"'rest'\) is not available in state 1"):
        collector.record([(0, 1), (1, 0), (1, 1)])
    collector.record([(0, 0)], cut_short=True)
    assert collector.collected[0, 0, 0] == collector.episodes == 1


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ({"target": np.ones((3, 3, 2))}, "which no policy reaches"),
        ({"target": "proportional", "pooled": True}, r"number or \[s\]\[a\]"),
        ({"target": -1}, "at least 0"),
        ({"collected": np.ones((3, 2))}, "needs pooled=True"),
        ({"seed": -1}, "seed is -1"),
        ({"pooled": "no"}, "pooled"),
    ],
)
def test_wrong_options(options, words):
    with pytest.raises(phistar.InputError, match=words):
        phistar.Collector(river(), **options)


def test_saved_counts_follow_the_names_when_the_rows_move(tmp_path):
    rows = ["a,stay,a", "a,go,b", "b,go,a", "b,stay,b"]

    def read(order):
        (tmp_path / "m.csv").write_text("\n".join(["state,action,next_state", *order]))
        return phistar.MDP.from_file(tmp_path / "m.csv", horizon=2, initial="a")

    collector = phistar.Collector(read(rows), [[3, 0], [0, 1]], pooled=True)
    collector.record([("a", "stay"), ("a", "stay")])
    collector.save(tmp_path / "c.json")
    moved = phistar.Collector.load(tmp_path / "c.json", read(rows[2:] + rows[:2]))
    assert moved.collected.tolist() == [[0, 0], [0, 2]]
    assert moved.missing.tolist() == [[1, 0], [0, 1]]
    with pytest.raises(phistar.InputError, match="names 'b', 'c'"):
        phistar.Collector.load(tmp_path / "c.json", read([row.replace("b", "c") for row in rows]))


def test_counts_from_step_1_are_refused_but_open_where_they_were_saved(tmp_path):
    counts = np.zeros((3, 3, 2))
    counts[1, 0, 0] = 1
    with pytest.raises(phistar.InputError, match="numbered from 1"):
        phistar.Collector(river(), collected=counts)
    state = {"target": 1, "collected": counts.tolist(), "pooled": False, "seed": 0, "episodes": 1}
    saved = {"format": "phistar.Collector", "version": 1, "state": state}
    (tmp_path / "c.json").write_text(json.dumps(saved))
    assert np.array_equal(phistar.Collector.load(tmp_path / "c.json", river()).collected, counts)
