"""`phistar.simulate`."""

from collections.abc import Callable
from typing import Any

from phistar.app.core.simulation import run_simulation
from phistar.app.library.analysis import check_call
from phistar.app.render.results import Simulation
from phistar.app.schema.simulate import read_simulation
from phistar.solvers.errors import InputError
from phistar.solvers.learners.algorithms.custom import Briefing, CustomLearner
from phistar.solvers.mdp.model import MDP


def simulate(
    mdp: MDP,
    algorithm: str | Callable[[Briefing], CustomLearner],
    *,
    progress: Callable[[Simulation], None] | None = None,
    threads: int | None = None,
    **options: Any,
) -> Simulation:
    """Seeded runs of a learning algorithm on `mdp`, beside the bounds that apply to it.

    `algorithm` is a name, or your own class, which is called with a `Briefing` for each run and
    has `policy()`, `record(steps)`, `recommend()` and `done`. The options are a request's fields:
    `runs`, `seed`, `max_episodes`, `time_limit`, `epsilon`, `delta`, `checkpoints`, `include`,
    `bounds`, and the algorithm's own, such as `target` and `bonus_scale`. `progress` is called
    with the runs so far. Bad input raises `phistar.InputError`.
    """
    check_call("simulate", mdp, options)
    if hasattr(algorithm, "policy") and not callable(algorithm):
        raise InputError("Give the class itself, not a learner: each run makes its own.")
    request = read_simulation({"mdp": {}, "algorithm": algorithm, **options})
    report = Simulation.relay(progress)
    return Simulation.holding(run_simulation(request, progress=report, threads=threads, mdp=mdp))
