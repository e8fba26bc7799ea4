"""A policy as rows of stage, state, action and probability, where an episode can be."""

from typing import Any

import numpy as np

from phistar.app.schema.answer import Analysis
from phistar.solvers.errors import InputError
from phistar.solvers.numerics.arrays import Floats

EXPLORATION = "exploration_policy"
_COLUMNS = ("stage", "state", "action", "probability")


def policies(result: Analysis) -> dict[str, Floats]:
    found = {EXPLORATION: result.exploration_policy, "optimal_policy": result.optimal_policy}
    found |= {name: quantity.policy for name, quantity in result.quantities.items()}
    return {name: policy for name, policy in found.items() if policy is not None}


def rows(result: Analysis, name: str, stage: int | None = None) -> list[dict[str, Any]]:
    """Of all stages, or of one, as the caller numbers it. An action never played has no row."""
    mdp, base, held = result.mdp, result.mdp.index_base, policies(result)
    if name not in held:
        raise InputError(
            f"The answer has no policy named {name!r}. It has: {', '.join(held) or 'none'}. The "
            'exploration policy needs a finished, finite coverage, and the others "policies" or '
            '"optimal_policy" in include.'
        )
    if result.live_states is None:
        raise InputError("The answer does not say which states can be reached. Analyze again.")
    states = mdp.state_names or range(base, base + mdp.states)
    actions = mdp.action_names or range(base, base + mdp.actions)
    shape = len(result.live_states), len(states), len(actions)
    outside = any(not 0 <= state < shape[1] for live in result.live_states for state in live)
    if held[name].shape != shape or outside:
        raise InputError(f"{name} and live_states must have the sizes that the answer's mdp gives.")
    found = []
    for number, (live, layer) in enumerate(zip(result.live_states, held[name], strict=True), base):
        if stage in (None, number):
            played = layer[live]
            for row, action in np.argwhere(played > 0).tolist():
                cells = number, states[live[row]], actions[action], float(played[row, action])
                found.append(dict(zip(_COLUMNS, cells, strict=True)))
    return found
