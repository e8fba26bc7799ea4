"""Running every kernel once, which compiles it into numba's cache or loads it from there."""

from typing import Any

from phistar.app.core.analysis import run_analysis
from phistar.app.core.simulation import run_simulation
from phistar.app.schema.analyze import INCLUDABLE, AnalyzeRequest
from phistar.app.schema.parsing import validated
from phistar.app.schema.simulate import SimulateRequest

_NO_LIMIT = {"time_limit": 1e6}  # compiling counts against a request's time
_FLOWS = {"quantities": ["coverage", "concentrability"]}
_RIVER = {"catalog": "river_swim", "horizon": 4}

# Between them, they take every path on which a solver calls a kernel.
_ANALYSES: tuple[dict[str, Any], ...] = (
    {"mdp": _RIVER, "include": INCLUDABLE},
    {"mdp": _RIVER, "behavior_policy": [[1e-200, 1]] * 6, "quantities": ["behavior_coverage"]},
    {"mdp": {"catalog": "deep_sea"}, "include": INCLUDABLE},
    {"mdp": {"next_state": [[0, 1], [1, 2], [2, 0]], "initial": [0.3, 0.7, 0], "horizon": 4}},
    {"mdp": {"catalog": "double_chain", "horizon": 7}, "quantities": ["pedel", "principle"]},
    {"mdp": {"catalog": "double_chain", "horizon": 25}, **_FLOWS},
    {"mdp": {"catalog": "frozen_lake", "horizon": 25}, **_FLOWS},
    {"mdp": {"catalog": "double_chain", "parameters": {"length": 61}, "horizon": 80}, **_FLOWS},
)
_SIMULATION = {"mdp": _RIVER, "algorithm": "rf_ucrl", "runs": 1, "max_episodes": 9}


def warm_up() -> None:
    for request in _ANALYSES:
        run_analysis(validated(AnalyzeRequest, request | _NO_LIMIT)).to_json()
    run_simulation(validated(SimulateRequest, _SIMULATION | _NO_LIMIT)).to_json()
