"""`phistar.assess`."""

from typing import Any

from phistar.app.core.assessment import assess_log
from phistar.app.render.results import Assessment
from phistar.app.schema.assess import AssessOptions
from phistar.app.schema.parsing import validated
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics import clock


def assess(
    log: Any, *, mdp: MDP | None = None, limits: Limits = DEFAULT_LIMITS, **options: Any
) -> Assessment:
    """What a log of episodes proves with probability 1−δ, and what to collect next.

    `log` is a CSV or Parquet file, a DataFrame, a dict of columns or a Minari data set. The options
    are a request's fields: `states`, `actions`, `horizon`, `reward_range`, `return_range`,
    `rewards`, `available`, `discount`, `pooled_counts`, `known_support`, `policies`,
    `independent_policies`, `epsilon`, `delta`, `seed`, `names` and `time_limit`. `known_support`
    may be the MDP itself. Bad input raises `phistar.InputError`.
    """
    started = clock.now()
    if isinstance(options.get("known_support"), MDP):
        mdp, options["known_support"] = options["known_support"], True
    if not isinstance(mdp, MDP | None):
        raise TypeError(f"mdp must be a phistar.MDP, not {type(mdp).__name__}.")
    return Assessment.holding(
        assess_log(log, mdp, validated(AssessOptions, options), limits, started)
    )
