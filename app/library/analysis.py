"""`phistar.analyze`."""

from collections.abc import Callable
from typing import Any

from phistar.app.core.analysis import answer_analysis
from phistar.app.render.results import Analysis
from phistar.app.schema.analyze import AnalyzeOptions
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.parsing import validated
from phistar.solvers.errors import InputError
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.numerics import clock


def analyze(
    mdp: MDP,
    *,
    limits: Limits = DEFAULT_LIMITS,
    progress: Callable[[Analysis], None] | None = None,
    **options: Any,
) -> Analysis:
    """Certified brackets on how hard `mdp` is to explore.

    The options are a request's fields, such as `quantities`, `target`, `collected`, `epsilon`,
    `delta`, `behavior_policy`, `time_limit` and `include`. A DataFrame is read by its labels.
    `progress` is called with the brackets so far. Bad input raises `phistar.InputError`.
    """
    started = clock.now()
    check_call("analyze", mdp, options)
    checked = validated(AnalyzeOptions, options)
    report = Analysis.relay(progress)
    return Analysis.holding(answer_analysis(Workspace(mdp), checked, limits, report, None, started))


def check_call(function: str, mdp: object, options: dict[str, Any]) -> None:
    """The library takes an MDP that has already been made."""
    if not isinstance(mdp, MDP):
        raise TypeError(
            f"{function} takes a phistar.MDP, not {type(mdp).__name__}. Make one with "
            "MDP.from_arrays, MDP.from_gymnasium or MDP.from_catalog."
        )
    if misplaced := [name for name in options if name in MDPSpec.model_fields]:
        raise InputError(f"{', '.join(misplaced)} must be given when the MDP is made.")
