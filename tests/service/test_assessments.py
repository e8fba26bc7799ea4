"""A log is assessed alike in the library, over HTTP, as a job and through the client."""

import numpy as np
import pytest

import phistar
from phistar.app.library.assessment import assess
from tests.service.work import problem, without_timing

DRAW = np.random.default_rng(0)
LOG = {
    "episode": np.repeat(np.arange(200), 2),
    "state": DRAW.integers(2, size=400),
    "action": DRAW.integers(2, size=400),
    "reward": DRAW.random(400),
}
DECLARED = {"states": 2, "actions": 2, "horizon": 2, "reward_range": (0, 1)}


def test_every_interface_gives_the_same_assessment(server):
    options = DECLARED | {"independent_policies": {"rule": np.array([1, 0])}, "epsilon": 1}
    expected = without_timing(assess(LOG, **options).to_dict())
    with phistar.Client(server.url) as client:
        for time_limit in (60, 600):  # a call, and a job
            found = client.assess(LOG, time_limit=time_limit, **options)
            assert without_timing(found.to_dict()) == expected
            assert "value of rule" in str(found)


def test_the_client_sends_the_mdp_that_gives_the_support(server):
    mdp = phistar.MDP.from_arrays(np.full((2, 2, 2), 0.5), horizon=2, initial=[0.5, 0.5])
    options = {"known_support": mdp, "reward_range": (0, 1), "epsilon": 2}
    with phistar.Client(server.url) as client:
        found = client.assess(LOG, **options)
    assert found.known_support
    assert found.optimal_value == assess(LOG, **options).optimal_value


@pytest.mark.parametrize(
    ("log", "words"),
    [
        ("log.csv", "object of columns"),
        ({"episode": [0], "state": [7], "action": [0], "reward": [0]}, "7"),
    ],
)
def test_a_bad_log_is_refused_before_it_becomes_a_job(server, log, words):
    request = DECLARED | {"log": log}
    for route, body in {"assess": request, "jobs": {"assess": request}}.items():
        assert words in problem(server.http.post(f"/v1/{route}", json=body), 422)["detail"]
