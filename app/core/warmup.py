"""Running every kernel once, which compiles it into numba's cache or loads it from there."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from phistar.app.core.analysis import run_analysis
from phistar.app.core.assessment import run_assessment
from phistar.app.core.simulation import run_simulation
from phistar.app.schema.analyze import INCLUDABLE, AnalyzeRequest
from phistar.app.schema.assess import EXAMPLE, AssessRequest
from phistar.app.schema.parsing import validated
from phistar.app.schema.simulate import SimulateRequest
from phistar.solvers.inputs.constructors import MDP
from phistar.solvers.learners.registry import WARM_UP
from phistar.solvers.mdp.reach_sketch import ReachSketch
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics.child import Child

_FLOWS = {"quantities": ["coverage", "concentrability"]}
_RIVER = {"catalog": "river_swim", "horizon": 4}
_RING: dict[str, Any] = {
    "next_state": [[0, 1], [1, 2], [2, 0]],
    "rewards": [[0, 1], [1, 0], [0, 0]],
}

# Between them, they take every path on which a solver calls a kernel.
_ANALYSES: tuple[dict[str, Any], ...] = (
    {"mdp": {"catalog": "frozen_lake", "horizon": 25}, **_FLOWS},
    {"mdp": {"catalog": "double_chain", "horizon": 25}, **_FLOWS},
    {"mdp": {"catalog": "double_chain", "parameters": {"length": 61}, "horizon": 80}, **_FLOWS},
    *({"mdp": _RIVER, "quantities": [name], "target": 2} for name in QUANTITIES),
    {"mdp": _RIVER, "include": INCLUDABLE},
    {"mdp": _RIVER, "behavior_policy": [[1e-200, 1]] * 6, "quantities": ["behavior_coverage"]},
    {"mdp": {"catalog": "deep_sea"}, "include": INCLUDABLE},
    {"mdp": {"sparse_transitions": [[0, 0, 0, 1]], "horizon": 1}, **_FLOWS},
    {"mdp": _RING | {"initial": [0.3, 0.7, 0], "horizon": 4}},
    {"mdp": {"catalog": "double_chain", "horizon": 7}, "quantities": ["pedel", "principle"]},
)
_SIMULATION = {
    "mdp": {"next_state": [[0, 1], [1, 0]], "rewards": [[0, 0.5], [1, 0]], "horizon": 2},
    "runs": 1,
    "max_episodes": 9,
    "bounds": False,
}


def warm_up(helpers: int = 0) -> None:
    """Each helper is a process that fills the cache from another place in the list, backwards."""
    with ExitStack() as stack:
        for helper in range(helpers):
            with suppress(OSError):
                stack.enter_context(Child(_help, (helper + 1) / helpers))
        for step in _steps():
            step()


def _help(share: float) -> None:
    steps = list(_steps())
    for step in reversed(steps[: round(share * len(steps))]):
        step()


def _steps() -> Iterator[Callable[[], object]]:
    yield from (partial(_analyze, request) for request in _ANALYSES)
    yield lambda: ReachSketch(MDP.from_catalog("river_swim")).advance()
    yield lambda: run_assessment(validated(AssessRequest, EXAMPLE)).to_json()
    yield from (partial(_simulate, _SIMULATION | fields) for fields in WARM_UP)


def _analyze(request: dict[str, Any]) -> None:
    run_analysis(validated(AnalyzeRequest, request)).to_json()


def _simulate(request: dict[str, Any]) -> None:
    run_simulation(validated(SimulateRequest, request)).to_json()
