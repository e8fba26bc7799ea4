"""The options of every command that prints a table."""

import argparse

from phistar.solvers.numerics.digits import DIGITS, MOST_DIGITS


def add_table_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--digits",
        type=int,
        choices=range(1, MOST_DIGITS + 1),
        default=DIGITS,
        metavar="N",
        help=f"significant digits of a table for reading (default {DIGITS})",
    )
    parser.add_argument("--full", action="store_true", help="unfold the worst-case formulas")
