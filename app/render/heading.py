"""What an answer is of: its MDP and its settings, for headings and the names of files."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np
import orjson

from phistar.app.schema.answer import Analysis
from phistar.app.schema.simulate import Simulation
from phistar.solvers.numerics.digits import MOST_DIGITS, show

_LONGEST_VALUE, _LONGEST_FILE_NAME = 40, 120
_SPELT = {"ε": "eps", "δ": "delta", "σ": "sigma", "γ": "gamma"}

Facts = dict[str, str]  # an empty name is that of the MDP


def facts(result: Analysis | Simulation) -> Facts:
    mdp = result.mdp
    found: dict[str, Any] = {"": mdp.catalog, **(mdp.parameters or {})}
    found |= {"S": mdp.states, "A": mdp.actions, "H": mdp.horizon}
    unusual = {"γ": mdp.discount, "reward scale": float(show(mdp.reward_scale))}
    if isinstance(result, Simulation):
        settings = {"ε": result.epsilon, "δ": result.delta, "algorithm": result.algorithm}
        settings |= {"target": result.target, "runs' seed": result.seed}
    else:
        given = result.settings
        settings = {"ε": given.epsilon, "δ": given.delta, "target": given.target}
        settings["collected"] = given.collected
        unusual["σ"] = given.sigma
    found |= {name: value for name, value in unusual.items() if value != 1} | settings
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
    if isinstance(value, dict) and isinstance(value.get("policies"), dict):
        value = " ".join(value["policies"])
    if isinstance(value, np.ndarray):
        return None
    text = "/".join(value.split()) if isinstance(value, str) else orjson.dumps(value).decode()
    return text if len(text) <= _LONGEST_VALUE else None
