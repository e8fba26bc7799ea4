"""Families that live on a map. States number the cells that are not walls, in reading order."""

import re
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.catalog.entry import KAUFMANN, Builder, family
from phistar.solvers.inputs.catalog.parameters import SEED, Parameter, count, probability
from phistar.solvers.mdp.table import ENDS, Table
from phistar.solvers.numerics.arrays import Floats

Map = str | Sequence[str]

_LEGEND = "S start, G goal, H hole, # wall, and . or F floor"
_DIRECTIONS = ("left", "down", "right", "up")  # Gymnasium's order
_OPEN_GRID_SIZE = 5
_SLIP = "probability of moving in one of the three other directions"

_LAKES = {
    "4x4": ("SFFF", "FHFH", "FFFH", "HFFG"),
    "8x8": (
        *("SFFFFFFF", "FFFFFFFF", "FFFHFFFF", "FFFFFHFF"),
        *("FFFHFFFF", "FHHFFFHF", "FHFFHFHF", "FFFHFFFG"),
    ),
}

_ROOMS = """
    #############
    #S....#.....#
    #.....#.....#
    #...........#
    #.....#.....#
    #.....#.....#
    ##.####.....#
    #.....###G###
    #.....#.....#
    #.....#.....#
    #...........#
    #.....#.....#
    #############
"""


def _rows(text: Map) -> tuple[str, ...]:
    lines = text.splitlines() if isinstance(text, str) else text
    return tuple(row for line in lines if (row := line.strip()))


def _read_map(builder: Builder, text: Map) -> tuple[str, ...]:
    rows = _rows(text)
    builder.check_size(sum(map(len, rows)), 4, 4)
    for number, row in enumerate(rows, 1):
        if stray := re.search("[^SGHF#.]", row):
            raise InputError(
                f"Row {number} of the map has {stray[0]!r} in column {stray.start() + 1}. Write "
                f"one character a cell, with no spaces: {_LEGEND}."
            )
        if len(row) != len(rows[0]):
            raise InputError(
                f"Row {number} of the map has {len(row)} cells, but row 1 has {len(rows[0])}. "
                "Fill short rows with # or floor."
            )
    if not any("S" in row for row in rows):
        raise InputError("The map has no start. Mark at least one cell with S.")
    return rows


def map_cells(rows: Sequence[str]) -> NDArray[np.str_]:
    """`[row][column]` characters."""
    return np.array(rows).view("U1").reshape(len(rows), -1)


def _walk(builder: Builder, rows: tuple[str, ...], moves: Floats, goal_ends: bool) -> Table:
    """`moves[a][d]` is the probability that action a goes in direction d. Walls block a move."""
    cells = np.pad(map_cells(rows), 1, constant_values="#")
    row, column = np.nonzero(cells != "#")
    kind, state = cells[row, column], np.arange(row.size)
    state_at = np.full(cells.shape, -1)
    state_at[row, column] = state
    down, right = np.array([[0, 1, 0, -1], [-1, 0, 1, 0]], np.int64)
    beside = state_at[row[:, None] + down, column[:, None] + right]
    reached = np.where(beside < 0, state[:, None], beside)
    goal = kind == "G"
    terminal = (kind == "H") | (goal & goal_ends)
    table = builder.table(
        np.broadcast_to(reached[:, None], (state.size, 4, 4)),
        moves,
        goal[reached] @ moves.T if goal_ends else goal[:, None],
        start=state[kind == "S"],
        available=~terminal[:, None],
        action_names=_DIRECTIONS,
        map=rows,
    )
    return table.with_terminal(terminal) if terminal.any() else table


def _slipping(slip: float) -> Floats:
    return np.where(np.eye(4, dtype=bool), 1 - slip, slip / 3)


def _grid_horizon(given: Mapping[str, Any]) -> int:
    rows = _rows(given["map"] or ())
    return len(rows) + len(rows[0]) if rows else 2 * (given["size"] or _OPEN_GRID_SIZE)


@family(
    "A diver sinks one row a step and moves left or right; which action does which varies by "
    "cell. Going right costs a little, and only going right every time finds the treasure.",
    "Osband et al., bsuite's deep_sea",
    horizon=lambda given: int(given["size"]),
    size=count(10, "number of rows and columns", 2),
    windy=Parameter("boolean", False, "moving right fails with probability 1/size"),
    move_cost=Parameter("number", 0.01, "cost of going right all the way", 0, 1),
    seed=SEED,
)
def deep_sea(builder: Builder, size: int, windy: bool, move_cost: float, seed: int) -> Table:
    builder.check_size(size * (size + 1) // 2, 2, 2)
    row, column = (index[:, None] for index in np.tril_indices(size))
    goes_right = np.random.default_rng(seed).integers(2, size=row.shape) == [0, 1]
    below = (row + 1) * (row + 2) // 2
    moved = below + np.where(goes_right, column + 1, np.maximum(column - 1, 0))
    next_state = np.stack(np.broadcast_arrays(moved, below + column), axis=-1)
    next_state[-size:] = ENDS
    fails = goes_right * windy / size
    rows = ["." * (depth + 1) for depth in range(size)]
    rows[0], rows[-1] = "S", "G".rjust(size, ".")
    return builder.table(
        next_state,
        np.stack([1 - fails, fails], axis=-1),
        goes_right * ((column == size - 1) - move_cost / size),
        map=tuple(line.ljust(size, "#") for line in rows),
    )


@family(
    "A walk on your map, or on an open grid from one corner to a goal in the opposite one. Each "
    "action in a goal pays 1, and a hole ends the episode.",
    f"{KAUFMANN}, appendix A",
    horizon=_grid_horizon,
    size=count(None, f"side of the open grid; {_OPEN_GRID_SIZE} if there is no map", 2),
    map=Parameter("map", None, _LEGEND),
    slip=probability(0.05, _SLIP),
    goal_ends=Parameter("boolean", False, "entering a goal pays 1 and ends the episode"),
)
def gridworld(
    builder: Builder, size: int | None, map: Map | None, slip: float, goal_ends: bool
) -> Table:
    if map is None:
        size = size or _OPEN_GRID_SIZE
        builder.check_size(size * size, 4, 4)
        map = ["S".ljust(size, "."), *["." * size] * (size - 2), "G".rjust(size, ".")]
    elif size is not None:
        raise InputError("Give gridworld either size, for an open grid, or a map, not both.")
    return _walk(builder, _read_map(builder, map), _slipping(slip), goal_ends)


@family(
    "Four rooms joined by hallways, 104 cells in all. The walk starts in the north-west corner, "
    "and reaching the east hallway pays 1 and ends it.",
    "Sutton, Precup and Singh, Between MDPs and semi-MDPs, Artificial Intelligence 112, 1999",
    horizon=lambda _: 20,
    slip=probability(1 / 3, _SLIP),
)
def four_rooms(builder: Builder, slip: float) -> Table:
    return _walk(builder, _read_map(builder, _ROOMS), _slipping(slip), goal_ends=True)


@family(
    "On ice, a move goes as meant or to either side, each with probability 1/3. A hole ends the "
    "episode; so does the goal, which pays 1.",
    "Gymnasium, FrozenLake-v1",
    horizon=lambda _: 20,
    map=Parameter("map", "4x4", f"4x4, 8x8, or your own: {_LEGEND}"),
    is_slippery=Parameter("boolean", True, "if false, every move goes as meant"),
)
def frozen_lake(builder: Builder, map: Map, is_slippery: bool) -> Table:
    if isinstance(map, str) and map[:1].isdigit():
        if map not in _LAKES:
            raise InputError(f"frozen_lake's map is {', '.join(_LAKES)}, or rows of your own.")
        map = _LAKES[map]
    rows = _read_map(builder, map)
    all_but_back = (1 - np.roll(np.eye(4), 2, axis=1)) / 3
    return _walk(builder, rows, all_but_back if is_slippery else np.eye(4), goal_ends=True)
