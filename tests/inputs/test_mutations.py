"""Whatever is put wherever in a sound request, it is read, or refused with a short message."""

import copy
import json
import random

import pytest

from phistar import InputError
from phistar.app.core.analysis import validate
from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.parsing import parse
from tests.support.requests import TWO_STATES, as_json

SHARED = {"horizon": 3, "initial": [0.5, 0.5], "states": ["a", "b"], "terminal_states": ["b"]}
MDPS = [
    TWO_STATES | SHARED | {"rewards": [[[0, 1], [2, 3]]] * 2, "available": [[[1, 1], [1, 0]]] * 3},
    TWO_STATES | {"transitions": [TWO_STATES["transitions"]] * 2, "rewards": [[[0, 1]] * 2] * 3},
    SHARED
    | {"sparse_transitions": [[0, 0, 1, 1], [0, 1, -1, 1]], "sparse_rewards": [[2, 0, 0, 1]]},
    SHARED | {"gymnasium": {"0": {"0": [[1, 1, 2, True]], "1": [[1, 0, 0, False]]}}},
    SHARED | {"next_state": [[1, -1], [0, 0]], "rewards": [1, 2], "normalize": True},
    {"catalog": "river_swim", "parameters": {}, "zero_below": 0.1, "normalize": True},
]
ODD = [
    *(None, True, 0, 1, -1, 2, 0.5, 1e-320, 1e308, -1e308, 2**63, 2**70, "", "a", "action_first"),
    *([], [[]], [0], [1, 0], [[1]], [None], ["a"], [[0, 0], [0, 0]], {}, {"0": {}}, {"0": []}),
]


def places(value):
    keys = value if isinstance(value, dict) else range(len(value) if type(value) is list else 0)
    for key in keys:
        yield value, key
        yield from places(value[key])


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("index", range(len(MDPS)))
def test_only_input_errors_escape(index):
    rng, outcomes = random.Random(index), set()
    options = {"target": [[1, 1], [1, 1]], "behavior_policy": [[1, 0], [1, 0]]}
    sound = as_json({"mdp": MDPS[index]} | ({} if "catalog" in MDPS[index] else options))
    for _ in range(1000):
        request = json.loads(sound)
        fields = [(request["mdp"], name) for name in MDPSpec.model_fields]
        for holder, key in rng.sample([*places(request), *fields], rng.choice([1, 1, 2])):
            holder[key] = copy.deepcopy(rng.choice(ODD))
        try:
            validate(parse(AnalyzeRequest, as_json(request))).to_json()
            outcomes.add("read")
        except InputError as error:
            assert len(str(error)) < 1000, request
            outcomes.add("refused")
    assert outcomes == {"read", "refused"}
