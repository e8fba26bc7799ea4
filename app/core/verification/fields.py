"""Where a claimed part of an answer differs from the true one."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from phistar.app.schema.answer import Answer, Bottleneck
from phistar.solvers.mdp.dynamic import optimal_values
from phistar.solvers.mdp.model import MDP

_SLACK = 1e-11  # relative; another machine may round its sums in another order
_UNDERFLOW = 1e-300
_SOLVED_SHARES = 1e-3


def slack(mdp: MDP) -> float:
    return _SLACK + 8 * mdp.rounding


def difference(claimed: object, true: object, mdp: MDP, path: str = "") -> str | None:
    """A sentence on the first that is found. An optional field that is left out claims nothing."""
    if isinstance(claimed, Answer) and isinstance(true, Answer):
        fields = type(claimed).model_fields
        stated = {k: v for k, v in claimed if v is not None or fields[k].is_required()}
        claimed, true = stated, {name: getattr(true, name) for name in stated}
    if isinstance(claimed, Mapping) and isinstance(true, Mapping) and claimed.keys() == true.keys():
        parts = [(claimed[key], true[key], f"{path}.{key}".lstrip(".")) for key in claimed]
    elif isinstance(claimed, list | tuple) and isinstance(true, list | tuple):
        if claimed == true:
            return None
        if len(claimed) != len(true):
            return f"Its {path} has {len(claimed)} entries, and should have {len(true)}."
        parts = [(*pair, f"{path}[{i}]") for i, pair in enumerate(zip(claimed, true, strict=True))]
    elif isinstance(claimed, np.ndarray) or isinstance(true, np.ndarray):
        left, right = np.asarray(claimed), np.asarray(true)
        same = left.shape == right.shape and np.allclose(left, right, slack(mdp), _floor(mdp, path))
        return None if same else f"Its {path} is not the array that follows from the request."
    else:
        near = (
            isinstance(claimed, float)
            and isinstance(true, float)
            and math.isclose(claimed, true, rel_tol=slack(mdp))
        )
        if near or claimed == true:
            return None
        return f"Its {path} is {claimed!r:.200}, and should be {true!r:.200}."
    return next(filter(None, (difference(a, b, mdp, place) for a, b, place in parts)), None)


def same_bottlenecks(claimed: Sequence[Bottleneck], solved_again: Sequence[Bottleneck]) -> bool:
    """As far as two solves agree. Their prices are less exact than their values."""

    def place(bottleneck: Bottleneck) -> Bottleneck:
        return bottleneck.model_copy(update={"share": 0.0})

    def near(one: Bottleneck, other: Bottleneck) -> bool:
        return math.isclose(one.share, other.share, rel_tol=_SOLVED_SHARES)

    return (
        len(claimed) == len(solved_again) > 0
        and all(map(near, claimed, solved_again))
        and all(any(place(a) == place(b) and near(a, b) for a in claimed) for b in solved_again)
    )


def _floor(mdp: MDP, path: str) -> float:
    """Gaps are differences, so their error is in proportion to the values."""
    if path != "gaps" or mdp.rewards is None:
        return _UNDERFLOW
    largest = float(np.abs(optimal_values(mdp.network, mdp.rewards)[0]).max())
    return mdp.rounding * mdp.horizon * largest + _UNDERFLOW
