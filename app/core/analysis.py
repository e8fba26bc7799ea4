"""One path from an MDP and options to an answer, for the library, the command line and HTTP."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from phistar import __version__
from phistar.app.core.analysis_inputs import check_options, read_inputs, with_arrays
from phistar.app.core.answer_arrays import (
    answer_arrays,
    check_room,
    live_states,
    quantity_arrays,
    writing_seconds,
)
from phistar.app.core.bottlenecks import bottleneck_fields, place_of
from phistar.app.core.compile_ahead import compiling_ahead
from phistar.app.schema.analyze import AnalyzeOptions, AnalyzeRequest
from phistar.app.schema.answer import (
    Analysis,
    Comparison,
    MDPSummary,
    Place,
    QuantityAnswer,
    Settings,
    Term,
    Validation,
    finite,
)
from phistar.solvers.mdp.fingerprint import fingerprint
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluate import evaluate
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.measures.evaluation.results import Evaluation, Measure
from phistar.solvers.measures.evaluation.workspace import Workspace
from phistar.solvers.measures.registry import QUANTITIES
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.bracket import Bracket, is_closed

Progress = Callable[[Analysis], None]


def run_analysis(
    request: AnalyzeRequest,
    *,
    limits: Limits = DEFAULT_LIMITS,
    progress: Progress | None = None,
    workspace: Workspace | None = None,
    threads: int | None = None,
    started: float | None = None,
) -> Analysis:
    """A workspace stands for the request's MDP, and keeps what several requests can share.

    `started` is when the request's time began, if that was earlier.
    """
    started = clock.now() if started is None else started
    workspace = workspace or Workspace(request.mdp.build(limits, request.time_limit))
    return answer_analysis(workspace, request, limits, progress, threads, started)


def validate(request: AnalyzeRequest, limits: Limits = DEFAULT_LIMITS) -> Validation:
    """Refuses what `run_analysis` would, without solving."""
    mdp = request.mdp.build(limits, request.time_limit)
    options = with_arrays(request, mdp)
    warnings = [*mdp.table.warnings, *check_options(mdp, options)]
    read_inputs(mdp, options)
    check_room(mdp, options, limits)
    return Validation(mdp=MDPSummary.of(mdp), warnings=warnings)


def answer_analysis(
    workspace: Workspace,
    options: AnalyzeOptions,
    limits: Limits,
    progress: Progress | None,
    threads: int | None,
    started: float,
) -> Analysis:
    """`threads` is the most that the options may ask for."""
    mdp, options = workspace.mdp, with_arrays(options, workspace.mdp)
    mdp.check_time_limit(options.time_limit)
    warnings, inputs = check_options(mdp, options), read_inputs(mdp, options)
    check_room(mdp, options, limits)
    names = options.quantities
    if names and "visits" in (options.include or ()) and "coverage" not in names:
        names = [*names, "coverage"]
    digest = workspace.shared("fingerprint", lambda: fingerprint(mdp))
    writer = AnswerWriter(mdp, digest, options, inputs, limits, started, warnings)
    deadline = started + options.time_limit - writing_seconds(mdp, options, limits)
    with compiling_ahead(names):
        evaluation = evaluate(
            mdp,
            names,
            inputs,
            time_limit=max(0.0, deadline - clock.now()),
            progress=progress and (lambda so_far: progress(writer.brief(so_far))),
            workspace=workspace,
            threads=min(filter(None, (threads, options.threads)), default=None),
        )
    return writer.whole(evaluation)


@dataclass(frozen=True)
class AnswerWriter:
    mdp: MDP
    fingerprint: str
    options: AnalyzeOptions  # with arrays, not lists
    inputs: Inputs
    limits: Limits
    started: float
    warnings: Sequence[str] = ()  # about the options

    def brief(self, evaluation: Evaluation) -> Analysis:
        """The brackets, and nothing that grows with the MDP."""
        return self._answer(evaluation, {}, [], brief=True)

    def whole(self, evaluation: Evaluation) -> Analysis:
        mdp, options, limits = self.mdp, self.options, self.limits
        more = quantity_arrays(mdp, evaluation.measures, options.include or (), limits)
        for name, measure in evaluation.measures.items():
            if name not in evaluation.pending:
                more[name] |= bottleneck_fields(mdp, measure)
        deadline = self.started + options.time_limit
        arrays, omissions = answer_arrays(mdp, options, self.inputs, evaluation, limits, deadline)
        if any(name.endswith("policy") for fields in (arrays, *more.values()) for name in fields):
            arrays["live_states"] = live_states(mdp)
        # The arrays are as the model wants them, and long to go through.
        return self._answer(evaluation, more, omissions, brief=False).model_copy(update=arrays)

    def _answer(
        self,
        evaluation: Evaluation,
        more: dict[str, dict[str, Any]],
        omissions: list[str],
        brief: bool,
    ) -> Analysis:
        mdp, tolerance = self.mdp, self.options.tolerance
        return Analysis(
            mdp=MDPSummary.of(mdp, names=not brief, fingerprint=self.fingerprint),
            settings=Settings.of(self.options, arrays=not brief),
            scaled_epsilon=evaluation.scaled_epsilon,
            quantities={
                name: present(mdp, name, measure, tolerance, **more.get(name, {}))
                for name, measure in evaluation.measures.items()
            },
            comparison=Comparison.of(evaluation.comparison),
            unfinished=list(evaluation.pending) or None,
            warnings=[*mdp.table.warnings, *self.warnings, *evaluation.warnings, *omissions],
            version=__version__,
            seconds=round(clock.now() - self.started, 6),
        )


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
        assumes=measure.assumes,
        trials=measure.trials,
        passes=measure.passes,
        reason=measure.reason,
        note=measure.note,
        explanation=list(measure.explanation) or None,
        witness=measure.witness and Place(**place_of(mdp, measure.witness)),
        terms={part: term(bracket) for part, bracket in measure.terms.items()} or None,
        lower_order=term(measure.lower_order) if measure.lower_order else None,
        **more,
    )
