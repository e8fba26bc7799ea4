"""`phistar.MDP`: the solvers' MDP, with a constructor for each input form, and the ways back."""

import math
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from phistar.solvers.errors import InputError
from phistar.solvers.inputs.causes import with_penalty_warning
from phistar.solvers.inputs.dense_form import dense_arrays
from phistar.solvers.inputs.description import Description
from phistar.solvers.inputs.environments.layers import environment_fields
from phistar.solvers.inputs.files import file_bytes, read_document
from phistar.solvers.inputs.files.columns import table_fields
from phistar.solvers.inputs.frames import named_columns, without_frames
from phistar.solvers.inputs.names import Names
from phistar.solvers.mdp import model
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.numerics.arrays import Floats

if TYPE_CHECKING:
    from phistar.solvers.inputs.environments.player import TableEnv


class MDP(model.MDP):
    """A finite-horizon MDP. It is immutable, and can be pickled."""

    @classmethod
    def from_fields(cls, *, limits: Limits = DEFAULT_LIMITS, **fields: Any) -> Self:
        """From the fields of a request's `mdp`. The MDP keeps none of the caller's arrays."""
        return cls.read(fields, limits)

    @classmethod
    def read(cls, fields: Mapping[str, Any], limits: Limits, time_limit: float = math.inf) -> Self:
        """As `from_fields`, but first refuses what could not be answered within `time_limit`."""
        if columns := named_columns(fields.get("sparse_transitions")):
            fields = table_fields(columns, fields, {})
        table = Description.of(without_frames(fields)).read(limits, time_limit)
        mdp = cls.from_table(table, limits=limits)
        mdp.check_time_limit(time_limit)
        if (reward := mdp.table.reward) is None:
            return mdp
        return replace(mdp, table=with_penalty_warning(mdp.table, reward[..., mdp.table_row]))

    @classmethod
    def from_arrays(cls, transitions: Any, rewards: Any = None, **fields: Any) -> Self:
        """From `[s][a][s']` or `[h][s][a][s']` arrays, lists, or lists of SciPy sparse matrices.

        Every constructor takes the other fields of a request's `mdp`, such as `horizon`, `initial`,
        `available`, `terminal_states` and `discount`, and `limits`. `layout` names another order
        of the axes, such as `"action_first"` for pymdptoolbox's `[a][s][s']`.
        """
        return cls.from_fields(transitions=transitions, rewards=rewards, **fields)

    @classmethod
    def from_sparse(cls, rows: Any, rewards: Any = None, **fields: Any) -> Self:
        """From rows `[s, a, s', p]` or `[h, s, a, s', p]`, or a DataFrame with named columns.

        A pair with no row is unavailable.
        """
        return cls.from_fields(sparse_transitions=rows, rewards=rewards, **fields)

    @classmethod
    def from_next_state(cls, next_state: Any, rewards: Any = None, **fields: Any) -> Self:
        """A deterministic MDP from `[s][a]` integers, where -1 ends the episode."""
        return cls.from_fields(next_state=next_state, rewards=rewards, **fields)

    @classmethod
    def from_gymnasium(cls, env: Any, *, limits: Limits = DEFAULT_LIMITS, **fields: Any) -> Self:
        """From an environment with a table `P`, or its id. Its start and step limit are defaults.

        Reward wrappers are applied. A copy is then played, and refused if it leaves the table.
        """
        given = {name: value for name, value in fields.items() if value is not None}
        return cls.read(environment_fields(env, given, limits), limits)

    @classmethod
    def from_file(
        cls,
        path: str | Path,
        *,
        names: Names | None = None,
        limits: Limits = DEFAULT_LIMITS,
        **fields: Any,
    ) -> Self:
        """From a .json, .npz, .mat, .csv or .parquet file. The keywords replace what the file says.

        `names` picks arrays or columns whose names are not usual ones: `{"transitions": "T1"}`.
        """
        document = read_document(file_bytes(path), Path(path).suffix, fields, names or {}, limits)
        if not (isinstance(document, dict) and isinstance(document.get("mdp"), dict)):
            raise InputError(f"{path} holds no MDP. It must be a request, or a request's `mdp`.")
        return cls.read(document["mdp"], limits)

    @classmethod
    def from_catalog(
        cls, name: str, parameters: Mapping[str, Any] | None = None, **fields: Any
    ) -> Self:
        """A built-in MDP; `phistar catalog` lists them."""
        return cls.from_fields(catalog=name, parameters=parameters, **fields)

    def to_arrays(self, *, limits: Limits = DEFAULT_LIMITS) -> tuple[Floats, Floats | None]:
        """Transitions `[s][a][s']` and rewards `[s][a]`, each with a stage axis only if needed.

        Rewards are as they count in values: discounted, with terminal rewards in the last stage.
        Terminal states absorb, and pay 0. An action that is not available has a row of zeros, and
        an ending that enters no such state is missing from its row.
        """
        return dense_arrays(self, limits)

    def to_gymnasium(self) -> "TableEnv":
        """An environment with integer states and actions, which truncates at the horizon."""
        from phistar.solvers.inputs.environments.player import TableEnv

        return TableEnv(self.table)
