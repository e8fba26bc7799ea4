"""Bad MDPs get one short message that says what, where and how, in Python as in JSON."""

import json

import gymnasium
import numpy as np
import pytest
from scipy import sparse

from phistar import MDP, InputError
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.parsing import parse
from phistar.solvers.errors import LimitError
from phistar.solvers.mdp.limits import Limits
from tests.support.requests import TWO_STATES, as_json

P = TWO_STATES["transitions"]
NAMES = {"states": ["dry", "wet"], "actions": ["stay", "go"]}


def only(**fields):
    return {"transitions": None} | fields


def gym(table):
    return only(gymnasium=table, initial=0)


FAULTS = [
    ({"transitions": None}, "exactly one of", "none"),
    ({"next_state": [[0]]}, "transitions and next_state"),
    ({"horizon": None}, "horizon is required"),
    ({"horizon": True}, "horizon is true"),
    ({"horizon": "3"}, "horizon is '3'", "quotes"),
    ({"horizon": 2.5}, "horizon is 2.5", "whole"),
    ({"horizon": 0}, "at least 1"),
    ({"horizon": [3, 3]}, "one number"),
    ({"horizon": 10**12}, "limit is 100,000"),
    ({"reward": [0, 1]}, "Did you mean 'rewards'"),
    ({"gamma": 0.9}, "gamma", "'discount'"),
    ({"layout": "actions_first"}, "Did you mean 'action_first'"),
    ({"normalize": 1}, "true or false"),
    ({"zero_below": -1}, "zero_below is -1"),
    ({"parameters": {}}, "catalog"),
    ({"transitions": []}, "transitions is empty"),
    ({"transitions": [[[]]]}, "transitions is empty"),
    ({"transitions": 1}, "must be [s][a][s']"),
    ({"transitions": {"0": 1}}, "is an object"),
    ({"transitions": [[1, 0], [0, 1]]}, "shape [2][2]", "[s][a][s']"),
    ({"transitions": [[0, 0, 0, 1]]}, "sparse_transitions"),
    ({"transitions": [[[[[[[[1]]]]]]]]}, "nested too deeply"),
    ({"transitions": [[[1, 0], [1]], P[1]]}, "transitions[0][1] has length 1"),
    ({"transitions": [P[0], [[0, 1], 1]]}, "transitions[1][1] is 1", "a list"),
    ({"transitions": [P[0], [[0, 1], [0, True]]]}, "transitions[1][1][1] is true"),
    ({"transitions": [P[0], [[0, "1"], [0, 1]]]}, "transitions[1][0][1] is '1'"),
    ({"transitions": [P[0], [[None, 1], [0, 1]]]}, "transitions[1][0][0] is null"),
    ({"transitions": np.array(P, bool)}, "transitions[0][0][0] is true"),
    ({"transitions": np.array(P, str)}, "transitions[0][0][0] is '1'"),
    ({"transitions": [np.array(P[0]), np.eye(3)]}, "ragged"),
    ({"transitions": np.ma.masked_equal(P, 0)}, "transitions[0][0][1] is null"),
    ({"transitions": np.ones((2, 3, 3))}, 'set layout to "action_first"'),
    ({"transitions": np.ones((3, 2, 3)), "layout": "action_first"}, 'layout to "state_first"'),
    ({"transitions": [P] * 5}, "5 stages", "horizon is 3"),
    ({"transitions": [P[0], [[0, 1], [0.5, 0.4]]], **NAMES}, "1 ('wet'), action 1 ('go')", "0.9"),
    ({"transitions": [P, [P[0], [[0, 0], [0, 1]]]]}, "stage 1, state 1, action 0", "available"),
    ({"transitions": [P[0], [[1.5, -0.5], [0, 1]]], **NAMES}, "state 1 ('wet')", "-0.5"),
    ({"transitions": [[[1e308, 1e308]], [[0, 1]]], "normalize": True}, "sum to inf"),
    ({"rewards": [1, 2, 3]}, "shape [3]", "[s] = [2]", "[s][a][s'] = [2][2][2]"),
    ({"rewards": 1}, "is one number"),
    ({"rewards": [[0, 0], [1e305, 0]]}, "rewards[1][0] is 1e+305"),
    ({"rewards": np.zeros((2, 2, 2)), "horizon": 2}, "reward_axes"),
    ({"rewards": np.zeros((2, 2, 2)), "reward_axes": "stage_state_action"}, "= [3][2][2]"),
    ({"rewards": np.zeros((2, 2, 2)), "transitions": [P, P]}, "last stage"),
    ({"rewards": [0, 1], "sparse_rewards": [[0, 0, 1]]}, "both give rewards"),
    ({"sparse_rewards": [[0, 0, 1], [1, 0, 1], [0, 0, 2]]}, "[0] and sparse_rewards[2]"),
    ({"sparse_rewards": [[1, 0, 0, 1]]}, "ends at stage 1", "[2, 0, 0, 0]"),
    ({"sparse_rewards": [[3, 0, 0, 1]]}, "sparse_rewards[0][0] is 3"),
    ({"available": [[1, 2], [1, 1]]}, "available[0][1] is 2"),
    ({"available": [1, 1]}, "[s][a] = [2][2]"),
    ({"available": [[1, 1], [0, 0]], **NAMES}, "state 1 ('wet')", "stage 1", "terminal_states"),
    ({"available": [[0, 0], [0, 0]], "rewards": np.ones((2, 2, 2))}, "state 0", "no available"),
    ({"initial": 2}, "initial is 2", "0 to 1"),
    ({"initial": True}, "initial is true"),
    ({"initial": [1, 0, 0]}, "each of the 2 states"),
    ({"initial": [1, 1]}, "sums to 2", "normalize"),
    ({"initial": [0, 0], "normalize": True}, "sums to 0"),
    ({"initial": [1.5, -0.5]}, "initial[1] is -0.5"),
    ({"initial": "wett", **NAMES}, "Did you mean 'wet'"),
    ({"terminal_states": [0]}, "Every episode starts in"),
    ({"terminal_states": [-1]}, "terminal_states[0] is -1"),
    ({"terminal_states": [False, True, False]}, "3 flags", "2 states"),
    ({"states": 3}, "declares 3", "have 2"),
    ({"states": ["a", "a"]}, "'a' twice"),
    ({"states": ["a", "b" * 10_000]}, "states[1]", "200 characters"),
    ({"actions": [0, 1]}, "actions[0] is 0", "string"),
    (only(sparse_transitions=[[0, 0, 0]]), "[s, a, s', p]"),
    (only(sparse_transitions=[[0, 0, 0, 1], [0, 0.5, 0, 1]]), "sparse_transitions[1][1] is 0.5"),
    (only(sparse_transitions=[[0, 0, 1e18, 1]]), "sparse_transitions[0][2] is 1e+18"),
    (only(sparse_transitions=[[3, 0, 0, 0, 1]]), "sparse_transitions[0][0] is 3"),
    (only(sparse_transitions=[[0, 0, 0, 0, 1]]), "state 0", "stage 1"),
    (only(sparse_transitions=[[0, 0, 2, 1]], states=2), "declares 2", "have 3"),
    (only(sparse_transitions=[[0, 0, 0, 1]], layout="action_first"), "layout"),
    (only(next_state=[[0, 2], [0, 0]]), "next_state[0][1] is 2", "0 to 1, or -1", "index_base"),
    (only(next_state=[0]), "must be [s][a]"),
    (only(next_state=[[0]], layout="action_first"), "layout"),
    (gym({}), "no outcomes"),
    (gym("FrozenLake-v1"), "env.unwrapped.P"),
    (gym({"left": {}}), "the key 'left'"),
    (gym({"0": {"0": [[1, 0, 0, False]], "00": []}}), "gymnasium[0] has the key 0 twice"),
    (gym({"0": {"0": [[1, 0, 0]]}}), "gymnasium[0][0]", "terminated"),
    (gym({"0": {"0": [], "1": [[1, 0, 0, False], [0, True, 0, 0]]}}), "[0][1][1][1] is true"),
    (gym({"0": {"0": [[1, 0, 0, "False"]]}}), "[0][0][0][3] is 'False'"),
    (gym({"0": {"0": [[1, 0, 0, False]]}}) | {"rewards": [1]}, "both give rewards"),
    (only(catalog="riverswim"), "river_swim"),
    (only(catalog=3), "name"),
    (only(catalog="river_swim", parameters=[1]), "an object"),
]


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault[1])
def test_python_and_json_get_the_same_short_message(fault):
    change, *words = fault
    with pytest.raises(InputError) as in_python:
        MDP.from_fields(**TWO_STATES | change)
    with pytest.raises(InputError) as in_json:
        parse(AnalyzeRequest, as_json({"mdp": TWO_STATES | change})).mdp.build()
    message = str(in_python.value)
    assert str(in_json.value).removeprefix("In mdp: ") == message
    assert len(message) < 400
    assert [word for word in words if word not in message] == []


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"rewards": [[0, -np.inf], [0, 0]]}, r"rewards\[0\]\[1\] is -Infinity.*available"),
        ({"rewards": [np.nan, 0]}, r"rewards\[0\] is NaN"),
        ({"rewards": [10**400, 0]}, "beyond floating point"),
        ({"rewards": np.array([1j, 0])}, r"rewards\[0\] is 1j"),
        ({"transitions": np.full((2, 2, 2), np.nan)}, "state 0, action 0 .* NaN"),
        ({"transitions": [sparse.eye_array(3)] * 2}, 'set layout to "action_first"'),
        ({"transitions": [sparse.eye_array(2, dtype=bool)] * 2}, "is true"),
        ({"states": {"a", "b"}}, "no order"),
    ],
)
def test_values_that_json_cannot_hold(change, words):
    with pytest.raises(InputError, match=words):
        MDP.from_fields(**TWO_STATES | change)


def test_one_true_among_a_million_numbers():
    p = json.loads(as_json(np.full((500, 4, 500), 1 / 500)))
    p[321][2][499] = False
    with pytest.raises(InputError, match=r"transitions\[321\]\[2\]\[499\] is false"):
        MDP.from_arrays(p, horizon=2)


@pytest.mark.parametrize(
    "limit",
    [{"horizon": 2}, {"states": 1}, {"actions": 1}, {"live_triples": 9}, {"transitions": 3}],
)
def test_each_limit_refuses_one_more(limit):
    [(name, size)] = limit.items()
    assert MDP.from_fields(**TWO_STATES, limits=Limits(**{name: size + 1})).live_triples == 10
    with pytest.raises(LimitError):
        MDP.from_fields(**TWO_STATES, limits=Limits(**limit))


@pytest.mark.parametrize(
    ("make", "words"),
    [
        (lambda: gymnasium.make("CartPole-v1"), "no transition table"),
        (lambda: gymnasium.make("Taxi-v4", fickle_passenger=True), "fickle"),
        (lambda: gymnasium.make("CliffWalking-v1"), "horizon is required"),
    ],
)
def test_environments_whose_table_is_not_the_whole_story(make, words):
    with pytest.raises(InputError, match=words):
        MDP.from_gymnasium(make())
