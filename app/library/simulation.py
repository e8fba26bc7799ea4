"""`phistar.simulate`."""

from collections.abc import Callable
from typing import Any

from phistar.app.core.simulation import simulate_mdp
from phistar.app.library.analysis import check_call
from phistar.app.render.results import Simulation
from phistar.app.schema.parsing import validated
from phistar.app.schema.simulate import SimulateOptions
from phistar.solvers.mdp.model import MDP


def simulate(
    mdp: MDP,
    algorithm: str,
    *,
    progress: Callable[[Simulation], None] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Simulation:
    """Seeded runs of a learning algorithm on `mdp`, beside the bounds that apply to it.

    The options are a request's fields: `runs`, `seed`, `max_episodes`, `time_limit`, `epsilon`,
    `delta`, `target`, `policy`, `known_transitions`, `sigma`, `sampling`, `bonus_scale`, `clip`,
    `pooled_counts` and `exact_reachability`. `progress` is called with the runs so far. Bad input
    raises `phistar.InputError`.
    """
    check_call("simulate", mdp, options)
    checked = validated(SimulateOptions, {"algorithm": algorithm, **options})
    report = Simulation.relay(progress)
    return Simulation.holding(simulate_mdp(mdp, checked, report, threads))
