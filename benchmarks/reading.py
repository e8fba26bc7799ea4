"""Reading 100 MB of dense JSON into an MDP, beside a bare orjson parse plus np.array."""

import http.client
import time
from functools import partial

import numpy as np
import orjson

from phistar.app.schema.analyze import AnalyzeRequest
from phistar.app.schema.parsing import parse
from tests.support.server import running_server

BYTES = 100e6
ACTIONS = 5
HORIZON = 20
REPEATS = 3


def full(rng, states, layers):
    weights = rng.random((*layers, states, ACTIONS, states))
    return weights / weights.sum(axis=-1, keepdims=True)


def mostly_zero(rng, states, layers):
    return np.eye(states)[rng.integers(states, size=(*layers, states, ACTIONS))]


def whole_numbers(rng, states, layers):
    return mostly_zero(rng, states, layers).astype(np.int8)


# How the numbers are drawn, about how many bytes each takes, their stage axis, and other fields.
CASES = {
    "every probability positive": (full, 21.8, (), {}),
    "the same, action first": (full, 21.8, (), {"layout": "action_first"}),
    "the same, by stage": (full, 21.2, (HORIZON,), {}),
    "the same, with terminal states": (full, 21.8, (), {"terminal_states": [1, 2]}),
    "mostly 0.0": (mostly_zero, 4, (), {}),
    "mostly 0": (whole_numbers, 2, (), {}),
}


def body_of(draw, width, layers, fields):
    states = round((BYTES / width / ACTIONS / np.prod(layers)) ** 0.5)
    transitions = draw(np.random.default_rng(0), states, layers)
    if "layout" in fields:
        transitions = np.ascontiguousarray(transitions.swapaxes(-3, -2))
    mdp = {"horizon": HORIZON, "transitions": transitions, **fields}
    return orjson.dumps({"mdp": mdp}, option=orjson.OPT_SERIALIZE_NUMPY)


def bare(body):
    np.array(orjson.loads(body)["mdp"]["transitions"])


def ours(body):
    parse(AnalyzeRequest, body).mdp.build()


def over_http(server, body):
    connection = http.client.HTTPConnection(server.url.removeprefix("http://"))
    connection.request("POST", "/v1/validate", body)
    assert connection.getresponse().status == 200


def seconds(read, body):
    began = time.perf_counter()
    read(body)
    return time.perf_counter() - began


def main():
    ours(b'{"mdp": {"horizon": 2, "transitions": [[[1]]]}}')  # loads the kernels
    print("| transitions | MB | orjson + np.array, s | to a checked MDP | over HTTP |")
    print("|---|--:|--:|--:|--:|")
    with running_server() as server:
        readers = bare, ours, partial(over_http, server)
        for name, case in CASES.items():
            body = body_of(*case)
            runs = [[seconds(read, body) for read in readers] for _ in range(REPEATS)]
            least, *others = np.min(runs, axis=0)
            ratios = " | ".join(f"{whole / least:.2f}×" for whole in others)
            print(f"| {name} | {len(body) / 1e6:.0f} | {least:.2f} | {ratios} |", flush=True)


if __name__ == "__main__":
    main()
