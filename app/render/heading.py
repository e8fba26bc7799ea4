"""What an answer is of: its MDP and its settings, for headings and the names of files."""

import re
from collections.abc import Mapping
from typing import Any

import orjson

from phistar.app.schema.answer import Analysis
from phistar.app.schema.simulate import Simulation
from phistar.solvers.numerics.digits import MOST_DIGITS, show

_LONGEST_VALUE, _LONGEST_FILE_NAME = 40, 120
_SPELT = {"ε": "eps", "δ": "delta", "σ": "sigma", "γ": "gamma"}

Facts = dict[str, str]  # an empty name is that of the MDP


def facts(result: Analysis | Simulation) -> Facts:
    mdp = result.mdp
    found: dict[str, Any] = {"S": mdp.states, "A": mdp.actions, "H": mdp.horizon}
    if mdp.reward_scale != 1:
        found["reward scale"] = show(mdp.reward_scale)
    if isinstance(result, Simulation):
        found |= {"ε": result.epsilon, "δ": result.delta, "algorithm": result.algorithm}
        found["seed of the runs"] = result.seed
    else:
        found |= {"ε": result.settings.epsilon, "δ": result.settings.delta}
        if result.settings.sigma != 1:
            found["σ"] = result.settings.sigma
    return {name: brief(value) or "custom" for name, value in found.items() if value is not None}


def heading(found: Mapping[str, str]) -> str:
    return ", ".join(f"{name} = {value}" if name else value for name, value in found.items())


def file_name(found: Mapping[str, str]) -> str:
    """Without an ending, in characters that every file system takes."""
    parts = (f"{_SPELT.get(name, name)}={value}".lstrip("=") for name, value in found.items())
    words = "_".join(re.sub(r"[^\w.=+-]+", "-", part, flags=re.ASCII).strip("-") for part in parts)
    return words[:_LONGEST_FILE_NAME]


def brief(value: Any) -> str | None:
    """None if it is too long for a label, as a table of transitions is."""
    if isinstance(value, float):
        return show(value, digits=MOST_DIGITS)
    text = value if isinstance(value, str) else orjson.dumps(value).decode()
    return text if len(text) <= _LONGEST_VALUE else None
