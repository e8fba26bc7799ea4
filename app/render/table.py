"""The one model of a table, which text, CSV, LaTeX, HTML and the page are all written from."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import compress, count, product
from string import ascii_lowercase
from typing import Any, Self

from phistar.solvers.numerics.digits import DIGITS, show


@dataclass(frozen=True)
class Cell:
    text: str = ""
    is_number: bool = False  # or a bracket, as `digits` writes them
    notes: tuple[str, ...] = ()  # caveats, which become footnotes
    value: Any = None  # with all its digits, for CSV
    # What the cell names. LaTeX sets the symbol, which is mathematics and never a user's text.
    symbol: str = ""
    label: str = ""
    unit: str = ""
    is_aside: bool = False  # a paper's table leaves out the column or the row that it heads
    is_bold: bool = False

    @classmethod
    def of(cls, value: Any, digits: int = DIGITS) -> Self:
        if isinstance(value, float):
            return cls(show(value, digits=digits), True, value=value)
        return cls("" if value is None else str(value), type(value) is int, value=value)

    def noting(self, *notes: str) -> Self:
        return replace(self, notes=tuple(dict.fromkeys([*self.notes, *notes])))


Row = Sequence[Cell]
Column = tuple[Cell, list[Cell]]  # its head and the rest


@dataclass(frozen=True)
class Section:
    title: str
    rows: Sequence[Row]


@dataclass(frozen=True)
class Report:
    head: Row
    sections: Sequence[Section]
    heading: str = ""
    alerts: Sequence[str] = ()  # why it is incomplete, which comes first
    caveats: Sequence[str] = ()  # they go wherever the numbers go
    remarks: Sequence[str] = ()  # more to read, which a paper's table leaves out
    folded: "Report | None" = None  # which a notebook or the page shows on request
    labels: int = 1  # the first columns, which a table repeats if it is too wide and is split

    @classmethod
    def of(cls, rows: Sequence[Mapping[str, Any]], digits: int = DIGITS, **more: Any) -> Self:
        """From flat dicts, which may have different keys."""
        columns = dict.fromkeys(column for row in rows for column in row)
        body = [[Cell.of(row.get(column), digits) for column in columns] for row in rows]
        return cls([*map(Cell.of, columns)], [Section("", body)], **more)

    @classmethod
    def of_groups(cls, groups: Mapping[str, Sequence[Row]], **more: Any) -> Self:
        """From `entry` rows, by their titles. An empty group is left out."""
        sections = [Section(title, rows) for title, rows in groups.items() if rows]
        return cls((Cell("quantity"), Cell("value"), Cell()), sections, **more)

    @classmethod
    def of_columns(cls, columns: Iterable[Column], **more: Any) -> Self:
        """A note on every cell of a column moves to its head, unless it singles the cells out."""
        whole = []
        for head, cells in columns:
            plain = [() if cell.is_bold else cell.notes for cell in cells if cell.text]
            shared = [n for n in (plain[0] if plain else ()) if all(n in notes for notes in plain)]
            rest = (replace(c, notes=tuple(n for n in c.notes if n not in shared)) for c in cells)
            whole.append([head.noting(*shared), *rest])
        heads, *rows = [*zip(*whole, strict=True)] or [()]
        return cls(heads, [Section("", rows)], **more)

    @property
    def rows(self) -> list[Row]:
        return [row for section in self.sections for row in section.rows]

    @property
    def is_grouped(self) -> bool:
        """Such a table has few columns. They wrap, and are never split into blocks."""
        return any(section.title for section in self.sections) or not self.has_head

    @property
    def has_head(self) -> bool:
        return any(cell.text for cell in self.head)

    def is_numeric(self, column: int) -> bool:
        return any(row[column].is_number for row in self.rows)

    def for_paper(self) -> Self:
        kept = [not cell.is_aside for cell in self.head]
        sections = [
            Section(
                part.title, [[*compress(row, kept)] for row in part.rows if not row[0].is_aside]
            )
            for part in self.sections
        ]
        return replace(self, head=[*compress(self.head, kept)], sections=sections, remarks=())

    def marks(self) -> dict[str, str]:
        """Each footnote's letter, in the order of reading."""
        notes = (note for row in [self.head, *self.rows] for cell in row for note in cell.notes)
        words = (word for size in count(1) for word in product(ascii_lowercase, repeat=size))
        return dict(zip(dict.fromkeys(notes), map("".join, words), strict=False))

    def units(self) -> dict[str, list[Cell]]:
        """The heads of columns, by what the columns count."""
        heads: dict[str, list[Cell]] = {}
        for cell in self.head:
            if cell.unit:
                heads.setdefault(sentence_case(cell.unit), []).append(cell)
        return heads

    def blocks(self, widths: Sequence[float], room: float) -> list[list[int]]:
        """The columns, split so that each part fits. The labels lead every part."""
        labels = list(range(self.labels))
        blocks = [labels.copy()]
        for column in range(self.labels, len(self.head)):
            too_wide = sum(widths[c] for c in [*blocks[-1], column]) > room
            if too_wide and blocks[-1] != labels and not self.is_grouped:
                blocks.append(labels.copy())
            blocks[-1].append(column)
        return blocks


def entry(name: str, shown: str, words: str = "", footnote: str | None = None) -> Row:
    """A row of a name, a value and a few words. A value such as "3 of 4" is set as text."""
    value = Cell(shown, " of " not in shown, (footnote,) if footnote else ())
    return Cell(name), value, Cell(words)


def mark(notes: Iterable[str], marks: Mapping[str, str]) -> str:
    """Such as (a,c). Without its brackets, a raised letter would read as a power."""
    found = ",".join(sorted(marks[note] for note in notes))
    return found and f"({found})"


def sentence_case(words: str) -> str:
    return words[:1].upper() + words[1:]
