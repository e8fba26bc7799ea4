"""Each way to hold a log gives the answer of the clean one, or a refusal that names the place."""

import base64
import json

import numpy as np
import pandas as pd
import pytest

import phistar
from phistar.app.cli import main
from phistar.app.core.assessment import run_assessment
from phistar.app.schema.assess import AssessRequest
from phistar.app.schema.parsing import validated
from phistar.solvers.inputs.logs import columns
from tests.support.logs import frozen_lake

LAKE = frozen_lake()
BEST = LAKE.solve()[1]
CLEAN = pd.DataFrame(LAKE.play((BEST + LAKE.uniform) / 2, 150, np.random.default_rng(0)))
CLEAN["next_state"] = CLEAN["next_state"].replace({16: 5, 17: 15})
OPTIONS = LAKE.sizes | {
    "reward_range": (0, 1),
    "return_range": (0, 1),
    "pooled_counts": True,
    "independent_policies": {"best": BEST},
    "epsilon": 1.0,
}


def answer(log, **options):
    found = phistar.assess(log, **OPTIONS | options)
    return found.optimal_value, found.policies, found.recommended, found.episodes, found.steps


def by_episode(frame):
    return [episode for _, episode in frame.groupby("episode")]


def rlds(frame, no_action):
    parts = []
    for episode in by_episode(frame):
        last = episode.iloc[-1]
        closing = {"episode": last.episode, "state": last.next_state, "action": no_action}
        closing |= {"reward": np.nan, "is_terminal": last.terminated, "is_last": True}
        steps = episode[["episode", "state", "action", "reward"]]
        parts += [steps.assign(is_terminal=False, is_last=False), pd.DataFrame([closing])]
    return pd.concat(parts)


def d3rlpy(frame):
    names = {"observations": "state", "actions": "action", "rewards": "reward"}
    arrays = {name: frame[[own]].to_numpy(np.float32) for name, own in names.items()}
    return arrays | {"terminals": frame.terminated * 1.0, "timeouts": frame.truncated * 1.0}


def nested(frame):
    return [
        {
            "observations": np.append(one.state, one.next_state.iloc[-1]),
            "actions": one.action.to_numpy(),
            "rewards": one.reward.tolist(),
            "terminations": one.terminated.tolist(),
        }
        for one in by_episode(frame)
    ]


def done(frame):
    return frame.assign(done=frame.terminated | frame.truncated).drop(
        columns=["terminated", "truncated"]
    )


HABITS = {
    "lists": lambda f: f.to_dict("list"),
    "records": lambda f: f.to_dict("records"),
    "structured array": lambda f: f.to_records(index=False),
    "rows in any order": lambda f: f.sample(frac=1, random_state=1),
    "steps from 1": lambda f: f.assign(step=f.step + 1),
    "named episodes": lambda f: f.assign(episode="ep" + f.episode.astype(str))[::-1],
    "hashed episodes": lambda f: f.assign(episode=[f"{e * 7919 % 1009:x}z" for e in f.episode]),
    "one done column": done,
    "no next state": lambda f: f.drop(columns="next_state"),
    "no step": lambda f: f.drop(columns="step"),
    "no episode": lambda f: f.drop(columns="episode"),
    "automatic reset": lambda f: f.assign(
        next_state=f.next_state.mask(f.terminated | f.truncated, 0)
    ),
    "a word for the end": lambda f: f.assign(
        next_state=f.next_state.astype(object).mask(f.terminated, "end")
    ),
    "flags as text": lambda f: f.assign(
        terminated=f.terminated.map({True: "TRUE", False: "FALSE"})
    ),
    "categories": lambda f: f.astype({"state": "category", "action": float}),
    "RLDS": lambda f: rlds(f, 0).drop(columns="episode"),
    "RLDS with no flag": lambda f: rlds(f, np.nan).drop(columns="is_last"),
    "d3rlpy": d3rlpy,
    "a list for each episode": nested,
}


@pytest.mark.parametrize("habit", HABITS)
def test_a_habit_gives_the_clean_answer(habit):
    assert CLEAN.truncated.any()
    assert answer(HABITS[habit](CLEAN)) == answer(CLEAN)


def test_files_names_and_labelled_policies(tmp_path):
    states, actions = [f"cell {i}" for i in range(16)], ["left", "down", "right", "up"]
    named = CLEAN.assign(
        state=np.take(states, CLEAN.state),
        next_state=np.take(states, CLEAN.next_state),
        action=np.take(actions, CLEAN.action),
    ).rename(columns={"state": "where"})
    named.to_csv(tmp_path / "log.csv")
    named.to_parquet(tmp_path / "log.parquet")
    rule = BEST[0].argmax(axis=1)
    expected = answer(CLEAN, policies={"rule": rule})
    forms = (
        dict(zip(states, np.take(actions, rule), strict=True)),
        pd.DataFrame(BEST[0], states, actions).iloc[::-1, ::-1],
    )
    for file, form in zip(("log.csv", "log.parquet"), forms, strict=True):
        options = {"states": states, "actions": actions, "names": {"state": "where"}}
        assert answer(tmp_path / file, policies={"rule": form}, **options) == expected
    from_one = CLEAN.assign(state=CLEAN.state + 1, next_state=CLEAN.next_state + 1)
    assert answer(from_one, states=range(1, 17), policies={"rule": BEST[0]}) == expected


def test_a_real_minari_data_set(tmp_path, monkeypatch):
    import gymnasium
    import minari
    from minari.data_collector import EpisodeBuffer

    monkeypatch.setenv("MINARI_DATASETS_PATH", str(tmp_path))
    frame = CLEAN[CLEAN.episode < 40]
    buffers = [
        EpisodeBuffer(**one, truncations=episode.truncated.tolist())
        for one, episode in zip(nested(frame), by_episode(frame), strict=True)
    ]
    with pytest.warns(UserWarning):  # of the metadata that is left out
        minari.create_dataset_from_buffers("lake/a-v0", buffers, gymnasium.make("FrozenLake-v1"))
    assert answer(minari.load_dataset("lake/a-v0")) == answer(frame)


def changed(column, value, episode=3, step=1):
    frame = CLEAN.astype({column: object})
    frame.loc[(frame.episode == episode) & (frame.step == step), column] = value
    return frame


def with_reset_steps():
    """As Gymnasium's vector environments give them, with the episodes counted by their ends."""
    frame = CLEAN[CLEAN.groupby("episode").step.transform("max") < 18].drop(columns="step")
    resets = frame[frame.terminated][:-1].assign(reward=0.0, terminated=False)
    resets = resets.assign(state=resets.next_state, next_state=0)
    return pd.concat([frame, resets]).sort_index(kind="stable").drop(columns="episode")


@pytest.mark.parametrize(
    ("log", "options", "message"),
    [
        (changed("next_state", 9), {}, "Episode 3, step 1: the chain of states is broken"),
        (changed("reward", 2.0), {}, "Episode 3, step 1: the reward is 2, outside reward_range"),
        (changed("reward", None), {}, "Episode 3, step 1: the reward is null"),
        (changed("state", 16), {}, "Episode 3, step 1: the state is 16.*0 to 15"),
        (changed("action", None), {}, "Episode 3, step 1: the action is null"),
        (changed("terminated", True), {}, "Episode 3, step 1: it ends, but has more steps"),
        (changed("terminated", "maybe"), {}, "Episode 3, step 1: the terminated is 'maybe'"),
        (changed("step", 0), {}, "Episode 3, step 1: the step is 0, so one is missing or repeated"),
        (CLEAN.assign(reward=0.6), {}, r"Episode 0, step \d+: the return is .* return_range"),
        (CLEAN, {"horizon": 5}, r"Episode \d+, step 5: it is longer than the horizon"),
        (done(CLEAN), {"horizon": 30}, r"step 19: `done` may be a time limit of 20"),
        (CLEAN.drop(columns="terminated"), {}, r"Episode 0, step \d+: .*`terminated`"),
        (with_reset_steps(), {}, "Episode 1, step 0: .*automatic reset"),
        (CLEAN, {"available": [[1, 1, 1, 0]] * 16}, r"step \d+: action 3 .* is not available"),
        (CLEAN, {"states": None}, "states is required"),
        (CLEAN, {"reward_range": None}, "reward_range is required"),
        (CLEAN, {"known_support": True}, "known_support needs mdp"),
        (CLEAN, {"horizon": 10**5, "states": 10**6}, "the limit is 1,000,000"),
        (CLEAN, {"policies": {"p": [9] * 16}}, "In state 0 at stage 0, the policy 'p'"),
        (CLEAN[:0], {}, "no steps"),
        ({"state": [0, 1], "action": [0]}, {}, "must have one length"),
    ],
)
def test_a_refusal_names_the_place_and_the_cause(log, options, message):
    with pytest.raises(phistar.InputError, match=message):
        answer(log, **{"independent_policies": {}} | options)


def test_too_many_steps_are_refused(monkeypatch):
    monkeypatch.setattr(columns, "MOST_STEPS", 100)
    with pytest.raises(phistar.InputError, match="the limit is 100"):
        answer(CLEAN)


def test_a_request_takes_a_file_s_bytes_but_never_its_path(tmp_path):
    CLEAN.to_parquet(file := tmp_path / "log.parquet")
    log = {"name": file.name, "base64": base64.b64encode(file.read_bytes()).decode()}
    found = run_assessment(validated(AssessRequest, OPTIONS | {"log": log}))
    assert found.policies == answer(CLEAN)[1]
    with pytest.raises(phistar.InputError, match="object of columns"):
        validated(AssessRequest, OPTIONS | {"log": str(file)})


def test_the_command_prints_saves_and_draws(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    CLEAN.to_csv("log.csv", index=False)
    (tmp_path / "mine.json").write_text(json.dumps({"best $x": BEST.tolist()}))
    words = "assess log.csv --states 16 --actions 4 --horizon 20 --reward-range 0,1 --pooled-counts"
    words += " --return-range 0,1 --independent-policies mine.json -o out.json --plot out.svg"
    assert main(words.split()) == 0
    saved = json.loads((tmp_path / "out.json").read_text())
    assert saved["policies"]["best $x"] == answer(CLEAN)[1]["best"].to_dict()
    text = " ".join(capsys.readouterr().out.split())
    assert "estimated model" in text and "would narrow it" in text
    assert str(saved["next"]["episodes"]) in text
    drawn = phistar.plot(saved).axes
    assert drawn[0].lines[0].get_xdata() == pytest.approx([*saved["optimal_value"].values()][:2])
    assert drawn[1].patches[0].get_width() == saved["bottlenecks"][0]["count"]
