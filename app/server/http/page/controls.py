"""The page's controls, made from the requests' schemas and named as messages name the fields."""

from collections.abc import Collection
from functools import cache
from typing import Any

from pydantic import BaseModel

from phistar.app.schema.analyze import AnalyzeOptions
from phistar.app.schema.assess import AssessOptions
from phistar.app.schema.mdp import MDPSpec
from phistar.app.schema.simulate import RunOptions
from phistar.solvers.inputs.forms import FORMS
from phistar.solvers.learners.registry import ALGORITHMS, FIRST_EXAMPLE, OPTIONS

Control = dict[str, Any]

_NOT_FOLDED = {"horizon", "target", "epsilon", "delta", "time_limit", "exhaustive"}
_NOT_FOLDED |= {"runs", "max_episodes", "bonus_scale", "known_transitions"}
_FOLDED_FOR_LOG = {"rewards", "available", "known_support", "seed", "names", "time_limit"}
_NAMES = "Which array or column of the file is which, such as rewards=R2, state=s."


@cache
def controls() -> dict[str, Any]:
    """By where the MDP comes from, and for a simulation by algorithm."""
    options, runs, of_log = (_controls(m) for m in (AnalyzeOptions, RunOptions, AssessOptions))
    held_by_file = {*FORMS, *(form.companion for form in FORMS.values()), "notes", "sparse_rewards"}
    of_file = _controls(MDPSpec, held_by_file)
    of_file.append({"name": "name", "kind": "words", "description": _NAMES, "folded": True})
    of_entry = [c for c in of_file if c["name"] in ("horizon", "initial", "discount")]
    algorithms = {
        name: {
            "title": algorithm.title,
            "skips": [name for name, option in OPTIONS.items() if option not in algorithm.options],
        }
        for name, algorithm in ALGORITHMS.items()
    }
    return {
        "catalog": {"mdp": of_entry, "options": options},
        "own": {"mdp": of_file, "options": options},
        "log": {"options": [c | {"folded": c["name"] in _FOLDED_FOR_LOG} for c in of_log]},
        "simulate": {"options": runs, "algorithms": algorithms, "example": FIRST_EXAMPLE},
    }


def _controls(model: type[BaseModel], skipped: Collection[str | None] = ()) -> list[Control]:
    fields = model.model_json_schema()["properties"].items()
    return [_control(name, schema) for name, schema in fields if name not in skipped]


def _control(name: str, schema: dict[str, Any]) -> Control:
    """Its kind says how the script reads what is typed. `any` is JSON, or else a word."""
    forms = [form for form in schema.get("anyOf", [schema]) if form.get("type") != "null"]
    choices = [choice for form in forms for choice in form.get("items", form).get("enum", ())]
    kind = forms[0].get("type") if len(forms) == 1 else "any"
    if kind == "array":
        kind = "words" if choices else "numbers" if "maxItems" in forms[0] else "any"
    return {
        "name": name,
        "kind": kind if kind in ("boolean", "integer", "number", "numbers", "words") else "any",
        "suggestions": [*map(str, choices)],
        "default": schema.get("default") or None,
        "description": schema.get("description", ""),
        "folded": name not in _NOT_FOLDED,
    }
