"""What the commands share: exit codes, input and output."""

import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

from phistar.app.render.text import table_lines
from phistar.solvers.errors import InputError

OK = 0
FAILED = 1
BAD_INPUT = 2  # as argparse has it
NOT_CLOSED = 3
INTERRUPTED = 130


def read_input(path: str) -> bytes:
    """A file, or standard input for "-"."""
    try:
        return sys.stdin.buffer.read() if path == "-" else Path(path).read_bytes()
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror}.") from None


def write_json(document: bytes) -> None:
    sys.stdout.buffer.writelines([document, b"\n"])


def print_table(headers: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    print(*table_lines([headers, *rows]), sep="\n")
