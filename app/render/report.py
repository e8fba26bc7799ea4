"""An analysis for people to read: in a terminal, and in a notebook.

Quantities are grouped by their unit, so that no rate stands beside a count of episodes.
"""

import html
from collections.abc import Iterator, Mapping
from decimal import ROUND_CEILING, ROUND_FLOOR

from phistar.app.render.export import to_html
from phistar.app.render.text import paragraph, table_lines
from phistar.app.schema.answer import Analysis, Place, QuantityAnswer, Term
from phistar.solvers.numerics.digits import show, show_bracket

_COLUMNS = ("quantity", "value", "bracket", "status")


def as_text(result: Analysis) -> str:
    groups = _groups(result)
    lines = iter(table_lines([_COLUMNS, *(row for rows in groups.values() for row in rows)]))
    parts = [paragraph(_heading(result)), ""]
    if groups:
        parts.append(f"  {next(lines)}")
    for unit, rows in groups.items():
        parts += [paragraph(f"{unit}:"), *(f"  {next(lines)}" for _ in rows)]
    return "\n".join([*parts, "", *map(paragraph, _remarks(result))]).rstrip()


def as_html(result: Analysis) -> str:
    def text(words: str) -> str:
        return f"<p>{html.escape(words)}</p>"

    parts = [text(_heading(result))]
    for unit, rows in _groups(result).items():
        parts += [
            text(f"{unit}:"),
            to_html([dict(zip(_COLUMNS, row, strict=True)) for row in rows]),
        ]
    parts += map(text, _remarks(result))
    return '<div class="tex2jax_ignore mathjax_ignore">\n' + "\n".join(parts) + "\n</div>"


def progress_of(result: Analysis) -> tuple[str, int, int]:
    """A line about a partial answer, and how many of how many quantities are done."""
    pending, total = result.unfinished or [], len(result.quantities)
    line = open_bracket({name: result[name] for name in pending})
    return line or "Solving", total - len(pending), total


def open_bracket(quantities: Mapping[str, QuantityAnswer]) -> str | None:
    """The first bracket that is still open, for a progress bar."""
    lines = (
        f"{name} in {show_bracket(quantity.lower, quantity.upper)}"
        for name, quantity in quantities.items()
        if quantity.status == "bounded"
    )
    return next(lines, None)


def _heading(result: Analysis) -> str:
    mdp, settings = result.mdp, result.settings
    scale = f", reward scale {show(mdp.reward_scale)}" if mdp.reward_scale != 1 else ""
    return (
        f"S = {mdp.states}, A = {mdp.actions}, H = {mdp.horizon}, {mdp.live_triples:,} live "
        f"triples{scale}; ε = {show(settings.epsilon)}, δ = {show(settings.delta)}"
    )


def _groups(result: Analysis) -> dict[str, list[tuple[str, ...]]]:
    groups: dict[str, list[tuple[str, ...]]] = {}
    for name, quantity in result.quantities.items():
        if quantity.status == "not_applicable":
            continue
        rows = groups.setdefault(quantity.unit[0].upper() + quantity.unit[1:], [])
        kind = f", {quantity.kind.replace('_', ' ')}" if "bound" in quantity.kind else ""
        shown = ("∞", "") if quantity.status == "infinite" else numbers(quantity)
        rows.append((name, *shown, quantity.status + kind))
        parts = dict(quantity.terms or {})
        if quantity.lower_order:
            parts["+ lower_order"] = quantity.lower_order
        rows += [(f"  {part}", *numbers(term), "") for part, term in parts.items()]
    return groups


def numbers(entry: QuantityAnswer | Term) -> tuple[str, str]:
    """The value, or "" if there is none, and the bracket."""
    if entry.value is None:
        return "", show_bracket(entry.lower, entry.upper)
    # A bound must stay one when it is rounded.
    kind = getattr(entry, "kind", "")
    if kind.endswith("bound"):
        value = show(entry.value, ROUND_CEILING if kind == "upper_bound" else ROUND_FLOOR)
    else:
        value = show(entry.value)
    return value, show_bracket(entry.lower, entry.upper)


def _remarks(result: Analysis) -> Iterator[str]:
    if result.comparison:
        yield result.comparison.summary
    coverage = result.quantities.get("coverage")
    if coverage and coverage.bottlenecks:
        places = (
            f"{_name(place)} ({100 * place.share:.3g}%)" for place in coverage.bottlenecks[:3]
        )
        yield f"Bottlenecks of coverage: {'; '.join(places)}."
    names_by_remark: dict[tuple[str, str], list[str]] = {}
    for name, quantity in result.quantities.items():
        if quantity.reason:
            key = quantity.status.replace("_", " ").capitalize(), quantity.reason
            names_by_remark.setdefault(key, []).append(name)
        # The heading of its group says the unit already.
        if note := (quantity.note or "").removeprefix(f"This is {quantity.unit}.").strip():
            names_by_remark.setdefault(("Note", note), []).append(name)
    for (label, remark), names in names_by_remark.items():
        yield f"{label} ({', '.join(names)}): {remark}"
    yield from (f"Warning: {warning}" for warning in result.warnings)


def _name(place: Place) -> str:
    state = place.state if place.state_name is None else repr(place.state_name)
    action = place.action if place.action_name is None else repr(place.action_name)
    return f"stage {place.stage}, state {state}, action {action}"
