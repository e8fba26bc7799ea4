"""A CSV, TSV or Parquet file as an Arrow table."""

import csv
from pathlib import Path
from typing import TYPE_CHECKING

from phistar.solvers.errors import InputError

if TYPE_CHECKING:
    import pyarrow as pa

_SAMPLE_BYTES = 2**16  # the header must end within them


def read_table(source: str | Path | bytes, name: str = "") -> "pa.Table":
    """The file at a path, or the bytes of a file with this name. Arrow infers the types."""
    import pyarrow as pa
    import pyarrow.csv
    import pyarrow.parquet

    name = name if isinstance(source, bytes) else str(source)
    try:
        with pa.BufferReader(source) if isinstance(source, bytes) else pa.OSFile(name) as file:
            if Path(name).suffix.lower() == ".parquet":
                return pyarrow.parquet.ParquetFile(file).read()
            header = file.read(_SAMPLE_BYTES).decode("utf-8-sig", "replace").strip().split("\n")[0]
            file.seek(0)
            separator = csv.Sniffer().sniff(header, ",;\t| ").delimiter
            parsing = pyarrow.csv.ParseOptions(delimiter=separator)
            return pyarrow.csv.read_csv(file, parse_options=parsing)
    except (OSError, csv.Error, pa.ArrowException) as error:
        raise InputError(f"Cannot read {name or 'the table'}: {str(error)[:200]}") from None
