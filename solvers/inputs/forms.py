"""The ways to give an MDP's dynamics. A new one is a reader, an entry here, and its JSON schema."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from phistar.solvers.inputs.catalog import read_catalog
from phistar.solvers.inputs.readers.dynamics import read_dense, read_next_state, read_sparse
from phistar.solvers.inputs.readers.gymnasium import read_gymnasium
from phistar.solvers.inputs.reading import Reading
from phistar.solvers.mdp.table import Table


@dataclass(frozen=True)
class Form:
    read: Callable[[Any, Reading], Table]  # all its rows, with probabilities unchecked
    may_grow: bool = False  # it shows only a least number of states and actions
    has_layout: bool = False
    is_sound: bool = False  # its rows are known to sum to 1
    companion: str | None = None  # a field that only it takes


FORMS = {
    "transitions": Form(read_dense, has_layout=True),
    "sparse_transitions": Form(read_sparse, may_grow=True, companion="outcome_rewards"),
    "gymnasium": Form(read_gymnasium, may_grow=True),
    "next_state": Form(read_next_state, is_sound=True),
    "catalog": Form(read_catalog, is_sound=True, companion="parameters"),
}
