"""One path from an MDP and options to an answer, for the library, the command line and HTTP."""

from collections.abc import Callable
from typing import Any

import numpy as np

from phistar import __version__
from phistar.app.core.analysis_inputs import read_inputs
from phistar.app.core.analysis_inputs import read_target as read_target
from phistar.app.core.answer_arrays import answer_arrays, check_room, proof_arrays
from phistar.app.schema.analyze import AnalyzeOptions, AnalyzeRequest
from phistar.app.schema.answer import (
    Analysis,
    Bottleneck,
    Comparison,
    MDPSummary,
    Place,
    QuantityAnswer,
    Settings,
    Term,
    Validation,
    finite,
)
from phistar.solvers.flow.certificate import shares
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation.inputs import Triple
from phistar.solvers.measures.evaluation.results import Evaluation, Measure
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats
from phistar.solvers.numerics.bracket import Bracket, is_closed

Progress = Callable[[Analysis], None]

_MOST_BOTTLENECKS = 5
_NEGLIGIBLE = 1e-4  # of the largest share: what interior-point prices leave on slack triples


def run_analysis(
    request: AnalyzeRequest,
    *,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress | None = None,
    workspace: Workspace | None = None,
    threads: int | None = None,
) -> Analysis:
    """A workspace stands for the request's MDP, and keeps what several requests can share."""
    started = clock.now()
    workspace = workspace or Workspace(request.mdp.build(limits))
    return answer_analysis(workspace, request, limits, progress, threads, started)


def validate(request: AnalyzeRequest, limits: Limits = DEFAULT_LIMITS) -> Validation:
    """Refuses what `run_analysis` would, without solving."""
    mdp = request.mdp.build(limits)
    read_inputs(mdp, request)
    check_room(mdp, request, limits)
    return Validation(mdp=MDPSummary.of(mdp), warnings=list(mdp.table.warnings))


def present(mdp: MDP, name: str, measure: Measure, tolerance: float, **more: Any) -> QuantityAnswer:
    def term(bracket: Bracket) -> Term:
        closed = is_closed(bracket.lower, bracket.upper, tolerance)
        upper = finite(bracket.upper)
        return Term(value=upper if closed else None, lower=finite(bracket.lower), upper=upper)

    return QuantityAnswer(
        status=measure.status,
        value=measure.value,
        lower=finite(measure.lower),
        upper=finite(measure.upper),
        kind=measure.kind,
        unit=QUANTITIES[name].unit,
        reason=measure.reason,
        note=measure.note,
        explanation=list(measure.explanation) or None,
        witness=measure.witness and Place(**_place(mdp, measure.witness)),
        terms={part: term(bracket) for part, bracket in measure.terms.items()} or None,
        lower_order=term(measure.lower_order) if measure.lower_order else None,
        **more,
    )


def find_bottlenecks(mdp: MDP, target: Target, prices: Floats) -> list[Bottleneck]:
    share = shares(mdp, target, prices)
    large = np.flatnonzero(share > _NEGLIGIBLE * share.max())
    return [
        Bottleneck(**_place(mdp, Triple.live(mdp, triple)), share=share[triple])
        for triple in large[np.argsort(-share[large], kind="stable")[:_MOST_BOTTLENECKS]]
    ]


def _place(mdp: MDP, triple: Triple) -> dict[str, Any]:
    states, actions = mdp.table.state_names, mdp.table.action_names
    return triple._asdict() | {
        "state_name": states and states[triple.state],
        "action_name": actions and actions[triple.action],
    }


def answer_analysis(
    workspace: Workspace,
    options: AnalyzeOptions,
    limits: Limits,
    progress: Progress | None,
    threads: int | None,
    started: float,
) -> Analysis:
    mdp = workspace.mdp
    inputs = read_inputs(mdp, options)
    check_room(mdp, options, limits)
    include = options.include or []
    names = options.quantities
    if names and "visits" in include and "coverage" not in names:
        names = [*names, "coverage"]
    deadline = started + options.time_limit

    def answer(evaluation: Evaluation, final: bool) -> Analysis:
        quantities = {}
        for name, measure in evaluation.measures.items():
            more: dict[str, Any] = {}
            if final:
                more = proof_arrays(mdp, measure, include)
            if final and (proof := measure.certificate):
                more["bottlenecks"] = find_bottlenecks(mdp, proof.target, proof.prices)
            quantities[name] = present(mdp, name, measure, options.tolerance, **more)
        arrays, omissions = (
            answer_arrays(mdp, options, inputs, evaluation, limits, deadline) if final else ({}, [])
        )
        return Analysis(
            mdp=MDPSummary.of(mdp, names=final),
            settings=Settings.model_validate(options, from_attributes=True),
            scaled_epsilon=evaluation.scaled_epsilon,
            quantities=quantities,
            comparison=Comparison.of(evaluation.comparison),
            unfinished=list(evaluation.pending) or None,
            **arrays,
            warnings=[*mdp.table.warnings, *evaluation.warnings, *omissions],
            version=__version__,
            seconds=round(clock.now() - started, 6),
        )

    evaluation = evaluate(
        mdp,
        names,
        inputs,
        time_limit=max(0.0, deadline - clock.now()),
        progress=progress and (lambda so_far: progress(answer(so_far, final=False))),
        workspace=workspace,
        threads=threads,
    )
    return answer(evaluation, final=True)
