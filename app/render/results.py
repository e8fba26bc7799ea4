"""Answers that can show themselves: what the library returns."""

from collections.abc import Mapping, Sequence
from decimal import ROUND_CEILING, ROUND_FLOOR, ROUND_HALF_EVEN
from typing import Any, Self

import orjson

from phistar.app.render import export, report, simulation_report
from phistar.app.render.text import paragraph, table_lines
from phistar.app.schema import answer, simulate, sweep
from phistar.app.schema.answer import Answer, QuantityAnswer
from phistar.app.schema.parsing import validated
from phistar.app.schema.sweep import Format
from phistar.solvers.errors import InputError
from phistar.solvers.numerics.digits import show


class Analysis(answer.Analysis):
    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each quantity, as `pandas.DataFrame` takes them."""
        columns = ("status", "value", "lower", "upper", "kind", "unit", "reason")
        return [
            {"quantity": name} | {column: getattr(quantity, column) for column in columns}
            for name, quantity in self.quantities.items()
        ]

    def __str__(self) -> str:
        return report.as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return report.as_html(self)


class Simulation(simulate.Simulation):
    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each run, as `pandas.DataFrame` takes them."""
        return [run.model_dump(exclude={"trace"}) for run in self.runs]

    def __str__(self) -> str:
        return simulation_report.as_text(self)

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return simulation_report.as_html(self)


class SweepPoint(sweep.SweepPoint):
    result: Analysis | Simulation | None


class Sweep(sweep.Sweep):
    points: list[SweepPoint]  # type: ignore[assignment]

    @classmethod
    def holding(cls, other: Answer) -> Self:
        assert isinstance(other, sweep.Sweep)
        points = [
            SweepPoint.holding(point).model_copy(
                update={"result": point.result and read_answer(point.result)}
            )
            for point in other.points
        ]
        return super().holding(other).model_copy(update={"points": points})

    def rows(self) -> list[dict[str, Any]]:
        """One flat dict for each point, as `pandas.DataFrame` takes them."""
        return self._rows(brief=False)

    def to_csv(self) -> str:
        return export.to_csv(self.rows())

    def to_latex(self) -> str:
        """A column for each quantity, or one for each end if its bracket is open at any point."""
        return export.to_latex(self._rows(brief=True))

    def render(self, form: Format) -> bytes:
        if form == "json":
            return self.to_json()
        return (self.to_csv() if form == "csv" else self.to_latex()).encode()

    def __str__(self) -> str:
        rows = self._rows(brief=True)
        columns = list(dict.fromkeys(column for row in rows for column in row if column != "error"))
        lines: list[Sequence[object]] = [
            columns,
            *([_text(row.get(column)) for column in columns] for row in rows),
        ]
        table = table_lines(zip(*lines, strict=True) if len(columns) > len(lines) else lines)
        errors = (f"{point.values}: {point.error.detail}" for point in self.points if point.error)
        return "\n".join([*table, *map(paragraph, errors)])

    __repr__ = __str__

    def _repr_html_(self) -> str:
        return export.to_html(self._rows(brief=True))

    def _rows(self, *, brief: bool) -> list[dict[str, Any]]:
        entries = (entry for point in self.points for entry in _quantities(point).items())
        still_open = {name for name, quantity in entries if quantity.status == "bounded"}
        rows = [_row(point) for point in self.points]
        any_failed = any(point.error for point in self.points)
        for row, point in zip(rows, self.points, strict=True):
            for name, quantity in _quantities(point).items():
                row |= (
                    _brief(name, quantity, name in still_open) if brief else _full(name, quantity)
                )
            if any_failed:
                row["error"] = point.error and point.error.detail
        return rows


def _quantities(point: SweepPoint) -> dict[str, QuantityAnswer]:
    if isinstance(point.result, Simulation):
        return point.result.bounds
    return point.result.quantities if point.result else {}


def _row(point: SweepPoint) -> dict[str, Any]:
    row = {
        field: orjson.dumps(value).decode() if isinstance(value, list | dict) else value
        for field, value in point.values.items()
    }
    if isinstance(point.result, Simulation):
        summary = point.result.summary
        row |= {
            "runs_stopped": summary.stopped,
            "runs_cut_off": summary.cut_off,
            "mean_episodes": summary.mean,
            "failure_rate": summary.failure_rate,
        }
    return row


def _full(name: str, quantity: QuantityAnswer) -> dict[str, Any]:
    parts = {f"{name}.{part}": getattr(quantity, part) for part in ("status", "lower", "upper")}
    return {name: quantity.value, **parts}


def _brief(name: str, quantity: QuantityAnswer, both_ends: bool) -> dict[str, Any]:
    """Bounds are rounded outwards, so that they stay bounds."""

    def cell(number: float | None, rounding: str) -> float | str:
        if number is None:
            return {"infinite": "∞", "not_applicable": "n/a"}.get(quantity.status, "?")
        return float(show(number, rounding))

    if quantity.kind != "coefficient":
        name += f" ({quantity.kind.replace('_', ' ')})"
    if both_ends:
        lower, upper = cell(quantity.lower, ROUND_FLOOR), cell(quantity.upper, ROUND_CEILING)
        return {f"{name} ≥": lower, f"{name} ≤": upper}
    if not quantity.kind.endswith("bound"):
        return {name: cell(quantity.value, ROUND_HALF_EVEN)}
    rounding = ROUND_CEILING if quantity.kind == "upper_bound" else ROUND_FLOOR
    return {name: cell(quantity.value, rounding)}


def _text(cell: object) -> object:
    return show(cell) if isinstance(cell, float) else cell


def read_answer(given: object) -> Analysis | Simulation | Sweep:
    """An answer, or its JSON, whose kind is not stated."""
    fields = dict(given) if isinstance(given, Answer | Mapping) else {}
    kinds: dict[str, type[Analysis | Simulation | Sweep]] = {
        "quantities": Analysis,
        "runs": Simulation,
        "points": Sweep,
    }
    for mark, kind in kinds.items():
        if mark in fields:
            return kind.holding(given) if isinstance(given, Answer) else validated(kind, given)
    raise InputError("Give the answer of an analysis, a simulation or a sweep.")
