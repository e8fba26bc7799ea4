"""An assessment as a table: what the log proves, apart from what its estimated model suggests."""

from collections.abc import Iterator
from typing import Any

from phistar.app.render.heading import heading
from phistar.app.render.table import Report, Row, entry
from phistar.app.schema import assess
from phistar.solvers.numerics.digits import UP, show, show_bracket

_ESTIMATE_DIGITS, _SHORT_ROWS = 3, 5


def title(result: assess.Assessment) -> str:
    facts = {"episodes": result.episodes, "S": result.states, "A": result.actions}
    numbers = {"ε": result.epsilon, "δ": result.delta}
    numbers |= {"γ": result.discount} if result.discount < 1 else {}
    shown = {name: f"{count:,}" for name, count in (facts | {"H": result.horizon}).items()}
    return heading(shown | {name: show(number) for name, number in numbers.items()})


def guarantee(result: assess.Assessment) -> str:
    process = "is the same at all stages" if result.pooled_counts else "may change by stage"
    return (
        f"The intervals and the gap hold together with probability at least 1 − δ, for a process "
        f"that {process}{' and keeps to the known support' * result.known_support}."
    )


def row_name(row: assess.RowShortfall) -> str:
    parts = {"stage": row.stage, "state": row.state, "action": row.action}
    return ", ".join(f"{k} {v}" for k, v in parts.items() if v is not None) or "the start"


def rows(result: assess.Assessment) -> list[dict[str, Any]]:
    named = [{"policy": name} | one.model_dump() for name, one in result.policies.items()]
    return [
        {"quantity": "optimal_value", "policy": None} | result.optimal_value.model_dump(),
        {"quantity": "gap", "lower": 0.0, "upper": result.recommended.gap},
        *({"quantity": "value"} | one for one in named),
    ]


def table(result: assess.Assessment, digits: int, full: bool) -> Report:
    few = min(digits, _ESTIMATE_DIGITS)
    held_back = [
        entry(
            row_name(row),
            f"{row.share:.0%}",
            f"{row.count:,} samples" + (f", of about {row.needed:,} needed" if row.needed else ""),
        )
        for row in result.bottlenecks[: None if full else _SHORT_ROWS]
    ]
    sections = {
        "Proved by the log": [*_proved(result, digits)],
        "From the estimated model, with no guarantee": [*_estimated(result, few)],
        "Rows that hold the answer back (estimated share of the gap)": held_back,
    }
    caveats = [guarantee(result), *result.warnings]
    return Report.of_groups(sections, heading=title(result), caveats=caveats)


def _proved(result: assess.Assessment, digits: int) -> Iterator[Row]:
    best = result.optimal_value
    yield entry("optimal value", show_bracket(best.lower, best.upper, digits), "", best.reason)
    for name, one in result.policies.items():
        how = "row sets" if one.replayed is None else f"replay of {one.replayed:,} episodes"
        yield entry(f"value of {name}", show_bracket(one.lower, one.upper, digits), how, one.reason)
    verdict = "within ε: enough" if result.enough else "not yet within ε"
    yield entry(
        "recommended policy's gap", f"≤ {show(result.recommended.gap, UP, digits)}", verdict
    )


def _estimated(result: assess.Assessment, digits: int) -> Iterator[Row]:
    for name, one in result.policies.items():
        yield entry(f"value of {name}", show(one.estimate, digits=digits))
        if one.concentrability is None:
            yield entry(f"concentrability of {name}", "∞", "it meets a row that was never tried")
        else:
            yield entry(f"concentrability of {name}", show(one.concentrability, digits=digits))
    if result.next:
        yield entry("more episodes for ε", str(result.next.episodes), "played with next.policy")
