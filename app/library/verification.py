"""`phistar.verify`."""

from collections.abc import Mapping
from typing import Any

from phistar.app.core import verification
from phistar.app.library.analysis import check_call
from phistar.app.render.verification_report import Verification
from phistar.app.schema.answer import Analysis
from phistar.app.schema.parsing import load_json
from phistar.app.schema.verify import TIME_LIMIT
from phistar.solvers.mdp.limits import DEFAULT_LIMITS, Limits
from phistar.solvers.mdp.model import MDP


def verify(
    mdp: MDP,
    result: Analysis | Mapping[str, Any] | bytes,
    *,
    limits: Limits = DEFAULT_LIMITS,
    time_limit: float = TIME_LIMIT,
    **options: Any,
) -> Verification:
    """Checks every claim of an answer, given as a result, a dict or the bytes of its JSON.

    What it returns is true only if they all hold. The answer's own options count; any `options` of
    `analyze` that are given here must agree with them, and stand in for those that it lacks.
    """
    check_call("verify", mdp, options)
    if not isinstance(result, Analysis):
        result = verification.read_result(
            load_json(result) if isinstance(result, bytes) else result
        )
    stated = options | {"time_limit": time_limit}
    return Verification.holding(verification.verify(mdp, result, stated, limits, time_limit))
