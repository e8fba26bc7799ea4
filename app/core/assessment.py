"""One path from a log and options to an assessment, for the library, the command line and HTTP."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np

from phistar import __version__
from phistar.app.core.assessment_inputs import Study, read_study
from phistar.app.schema.answer import finite
from phistar.app.schema.assess import (
    Assessment,
    AssessOptions,
    AssessRequest,
    Interval,
    NextEpisodes,
    PolicyValue,
    Recommended,
    RowShortfall,
)
from phistar.solvers.evidence.forecast import MOST_EPISODES, Forecast, Next, shares_of_gap
from phistar.solvers.evidence.log_claims import from_counts, prove
from phistar.solvers.evidence.log_model import LogModel
from phistar.solvers.evidence.outcomes import Outcomes
from phistar.solvers.evidence.row_sets import Recommendation, greedy, one_hot
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits, check_pass_time
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics import clock
from phistar.solvers.numerics.arrays import Floats, lengths

_MOST_ROWS = 12
_SAYS_LITTLE = 0.75  # of the range that was known without the log
_PASSES = 100  # plain passes over the outcomes that take as long as the bounds on V*


def run_assessment(
    request: AssessRequest, *, limits: Limits = DEFAULT_LIMITS, started: float | None = None
) -> Assessment:
    """`started` is when the request's time began, if that was earlier."""
    started = clock.now() if started is None else started
    mdp = request.mdp.build(limits, request.time_limit) if request.mdp else None
    return assess_log(request.log, mdp, request, limits, started)


def assess_log(
    log: Any, mdp: MDP | None, options: AssessOptions, limits: Limits, started: float
) -> Assessment:
    study = read_study(log, mdp, options, limits)
    setting, named = study.setting, study.policies | study.independent
    known, counts = setting.knowledge, setting.counts(study.log)
    outcomes = lengths(counts.first)[known.cell_row].sum() + known.row.size
    replayed = len(study.independent) * study.log.stage.size
    check_pass_time(_PASSES * (outcomes * (1 + len(named) / 4) + replayed), options.time_limit)
    delta, seed = options.delta, options.seed
    claims = prove(setting, study.log, counts, study.policies, study.independent, delta, seed)
    warnings = list(_warnings(study, [claims.optimal_value, *claims.policies.values()]))
    model, enough, plan = LogModel(setting, counts), bool(claims.gap <= options.epsilon), None
    if not enough:
        plan, why_not = _next(study, model, options, started + options.time_limit)
        warnings += why_not

    def interval(ends: tuple[float, float], untried: float, name: str | None) -> dict[str, Any]:
        low, high = sorted(map(float, ends))
        wide = high - low > _SAYS_LITTLE * np.ptp(setting.values)
        reason = _reason(study, options, untried, name, claims.finished) if wide else None
        return {"lower": low, "upper": high, "reason": reason}

    policies = {}
    for name, policy in named.items():
        (ratio, untried), ends = model.concentrability(policy), claims.policies[name]
        policies[name] = PolicyValue(
            **interval(ends, untried, name),
            method="replay" if name in study.independent else "row_sets",
            replayed=claims.finished.get(name),
            estimate=float(np.clip(model.value(policy), min(ends), max(ends))),
            concentrability=finite(ratio),
        )
    horizon, states, actions = known.row.shape
    untried = model.concentrability(one_hot(greedy(known, claims.counted.upper.q), actions))[1]
    shares = shares_of_gap(known, model, claims.counted)
    return Assessment(
        optimal_value=Interval(**interval(claims.optimal_value, untried, None)),
        policies=policies,
        recommended=Recommended(policy=claims.policy, gap=float(claims.gap)),
        enough=enough,
        next=plan and NextEpisodes(episodes=plan.episodes, policy=plan.policy),
        bottlenecks=list(_bottlenecks(study, shares, model.seen, plan)),
        value_range=list(setting.values),
        episodes=study.log.batch.size,
        steps=study.log.stage.size,
        states=states,
        actions=actions,
        horizon=horizon,
        discount=study.discount,
        **options.model_dump(include={"epsilon", "delta", "pooled_counts", "known_support"}),
        warnings=warnings,
        version=__version__,
        seconds=round(clock.now() - started, 6),
    )


def _next(
    study: Study, model: LogModel, options: AssessOptions, deadline: float
) -> tuple[Next | None, list[str]]:
    def conclude(counts: Outcomes) -> Recommendation:
        return from_counts(study.setting, counts, options.delta, bool(study.independent))[1]

    for plan in Forecast(study.setting, model, conclude, options.seed).search(options.epsilon):
        if plan:
            return plan, []
        if clock.now() > deadline:
            return None, ["The time limit passed before `next` was found."]
    return None, [f"By the estimated model, ε takes over {MOST_EPISODES:g} more episodes."]


def _warnings(study: Study, intervals: list[tuple[float, float]]) -> Iterator[str]:
    if any(low > high + 1e-9 * np.ptp(study.setting.values) for low, high in intervals):
        yield (
            "Two bounds contradict each other, which has a chance of at most δ. Check that the "
            "independent policies owe nothing to the log, and what was declared of the process."
        )
    if cut := np.count_nonzero(study.log.next_state > study.states.count):
        yield (
            f"{cut:,} episodes were cut short with no sure next state, which counts as the worst "
            "for each bound. Record it, or lower the horizon to the time limit."
        )


def _reason(
    study: Study, options: AssessOptions, untried: float, name: str | None, finished: dict[str, int]
) -> str:
    if untried > 0.01:
        who = "a policy that could be the best" if name is None else "it"
        why = f"About {untried:.0%} of the time, {who} meets a row that the log never tried."
    elif name in finished:
        why = f"The log holds only {finished[name]:,} whole episodes of this policy."
    else:
        why = "Some rows that matter have too few samples to rule out a jump to any state."
    helps = {
        "independent_policies, if it was chosen without the log": name in study.policies,
        "pooled_counts, if the process is the same at all stages": not options.pooled_counts,
        "return_range": not options.return_range,
        "reward_range": not options.reward_range,
        "known rewards": options.rewards is None and name not in finished,
        "known_support": not options.known_support,
    }
    advice = "; ".join(["more episodes", *filter(helps.get, helps)])
    return f"{why} These would narrow it: {advice}."


def _bottlenecks(
    study: Study, shares: Floats, seen: Floats, plan: Next | None
) -> Iterator[RowShortfall]:
    shape = study.setting.knowledge.row.shape
    for row in np.argsort(-shares, kind="stable")[: min(_MOST_ROWS, np.count_nonzero(shares))]:
        stage, state, action = map(int, np.unravel_index(row % math.prod(shape), shape))
        place = {
            "stage": (shape[0] - 1 if stage else None) if study.setting.pooled else stage,
            "state": study.states.label(state),
            "action": study.actions.label(action),
        }
        yield RowShortfall(
            **(dict.fromkeys(place) if row == shares.size - 1 else place),
            share=float(shares[row]),
            count=int(seen[row]),
            needed=plan and math.ceil(plan.counts[row]),
        )
