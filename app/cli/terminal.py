"""What the commands share: exit codes, input and output."""

import sys

OK = 0
FAILED = 1
BAD_INPUT = 2  # as argparse has it
NOT_CLOSED = 3
INTERRUPTED = 130

SERVER_HELP = "run there; PHISTAR_API_KEY gives the key, if it needs one"


def read_input(path: str) -> bytes:
    """A file, or standard input for "-"."""
    from phistar.solvers.inputs.files import file_bytes

    return sys.stdin.buffer.read() if path == "-" else file_bytes(path)


def write_json(document: bytes) -> None:
    sys.stdout.buffer.writelines([document, b"\n"])
