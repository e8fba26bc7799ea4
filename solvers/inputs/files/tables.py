"""A CSV, TSV or Parquet file as an Arrow table."""

import codecs
import csv
import re
from collections.abc import Collection
from contextlib import suppress
from functools import reduce
from pathlib import Path
from statistics import mode
from typing import TYPE_CHECKING, Any

import numpy as np

from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.names import COLUMNS, is_named

if TYPE_CHECKING:
    import pyarrow as pa

LINE = "\nline"  # no header can hold this name
_SEPARATORS = ",;\t|"
_SAMPLE_BYTES, _SAMPLE_LINES = 2**16, 30  # within which the header must be


def read_table(
    source: str | Path | bytes,
    name: str = "",
    *,
    as_text: bool = False,
    named: Collection[str | None] = (),
    most_rows: int | None = None,
) -> "pa.Table":
    """The file at a path, or the bytes of a file with this name, without titles and empty rows.

    Arrow infers the types. With `as_text`, a CSV's cells stay text, and the column `LINE` says
    where they were. `named` lists unusual names of columns, by which to find the header.
    """
    import pyarrow as pa
    import pyarrow.parquet

    name = name if isinstance(source, bytes) else str(source)
    try:
        with pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(name) as file:
            if not name.lower().endswith(".parquet"):
                table = _read_csv(file, as_text, named)
                _check_rows(table.num_rows, most_rows)
                return table
            parquet = pyarrow.parquet.ParquetFile(file)
            _check_rows(parquet.metadata.num_rows, most_rows)
            return parquet.read()
    except UnicodeDecodeError:
        raise InputError("The table is not UTF-8 text. Save it as CSV UTF-8.") from None
    except (OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"The table cannot be read: {str(error)[:200]}") from None


def _check_rows(rows: int, most: int | None) -> None:
    if most is not None and rows > most:
        raise LimitError(f"The table has {rows:,} rows, but the limit is {most:,}.")


def _read_csv(file: Any, as_text: bool, named: Collection[str | None]) -> "pa.Table":
    import pyarrow as pa
    import pyarrow.compute as pc
    import pyarrow.csv

    start = file.read(_SAMPLE_BYTES).replace(b"\0", b"\xff")  # UTF-16 shows by its zeros
    sample = codecs.getincrementaldecoder("utf-8-sig")().decode(start)
    titles, separator, header = _find_header(sample, named)
    file.seek(0)
    if separator == " ":  # columns may be lined up with more
        file = pa.BufferReader(re.sub(rb"(?m)^ +| (?= |\r?$)", b"", file.read()))
    ragged = []

    def note(row: Any) -> str:
        ragged.append(row)
        return "skip" if re.match(r'"?#|[\s,;|]*$', row.text) else "error"

    try:
        table = pyarrow.csv.read_csv(
            file,
            # Only one thread can number the lines.
            pyarrow.csv.ReadOptions(use_threads=False, skip_rows=titles + 1, column_names=header),
            pyarrow.csv.ParseOptions(
                delimiter=separator,
                newlines_in_values=True,
                ignore_empty_lines=not as_text,
                invalid_row_handler=note,
            ),
            pyarrow.csv.ConvertOptions(column_types=dict.fromkeys(header * as_text, pa.string())),
        )
    except pa.ArrowInvalid as error:
        if "Expected" not in str(error) or not ragged:
            raise
        raise InputError(
            f"Line {ragged[-1].number} has {ragged[-1].actual_columns} cells, but the table has "
            f"{len(header)} columns. Fill it, or put a cell with a comma in quotes."
        ) from None
    if as_text:
        lines = np.arange(table.num_rows + len(ragged)) + titles + 2
        return table.append_column(LINE, [np.setdiff1d(lines, [row.number for row in ragged])])
    tests = (pc.not_equal(each, "") if each.type == "string" else each.is_valid() for each in table)
    filled = reduce(pc.or_, tests)
    return table if pc.all(filled).as_py() else table.filter(filled)


def _find_header(sample: str, named: Collection[str | None]) -> tuple[int, str, list[str]]:
    """How many lines come before it, the separator, and a name for each cell of a row."""
    lines = re.split(r"\r\n|\r|\n", sample)[:_SAMPLE_LINES]

    def likeness(line: str) -> tuple[int, ...]:
        def known(cells: list[str]) -> int:
            roles = sum(any(is_named(cell, role) for cell in cells) for role in COLUMNS)
            return roles + sum(cell.strip(' "') in named for cell in cells if cell)

        separated = known(re.split(f"[{_SEPARATORS}]", line))
        return separated > 2, max(separated, known(line.split())), bool(line.strip())

    titles = lines.index(max(lines, key=likeness))
    if not (top := lines[titles].lstrip("# ")).strip():
        raise InputError("The table is empty.")
    if len(lines) == 1:
        raise InputError("The table is one line, but needs a header and rows below it.")
    separator = " "
    with suppress(csv.Error):
        separator = csv.Sniffer().sniff(top[:1000], _SEPARATORS).delimiter
    body = [line for line in lines[titles + 1 :] if line.strip() and not line.startswith("#")]
    texts = (line.strip(" ") for line in (top, *body))
    header, *rows = csv.reader(texts, delimiter=separator, skipinitialspace=True)
    header = [name.strip() for name in header]
    width = mode(map(len, rows or [header]))
    beyond = [*header[width:], *(cell for row in rows for cell in row[len(header) :])]
    if not "".join(beyond).strip():
        header = (header + [""] * width)[:width]  # a separator at the end of a line
    elif width == len(header) + 1 and len({row[0] for row in rows}) == len(rows):
        header.insert(0, "")  # R gives the rows' names no heading
    return titles, separator, header
