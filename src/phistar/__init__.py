"""Certified exploration complexities of finite-horizon MDPs."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from phistar.app.errors import ServerError
    from phistar.app.library.analysis import analyze
    from phistar.app.library.assessment import assess
    from phistar.app.library.client import Client
    from phistar.app.library.collector import Collector
    from phistar.app.library.identifier import Identifier
    from phistar.app.library.simulation import simulate
    from phistar.app.library.sweeps import sweep
    from phistar.app.library.verification import verify
    from phistar.app.render.figures import plot
    from phistar.solvers.errors import InputError
    from phistar.solvers.inputs.constructors import MDP
    from phistar.solvers.learners.algorithms.custom import Briefing

__version__ = "0.3.0"
__all__ = [
    "MDP",
    "Briefing",
    "Client",
    "Collector",
    "Identifier",
    "InputError",
    "ServerError",
    "analyze",
    "assess",
    "plot",
    "simulate",
    "sweep",
    "verify",
]

# Names load on first use, so that `phistar --help` imports no solver.
_HOMES = {
    "MDP": "phistar.solvers.inputs.constructors",
    "Briefing": "phistar.solvers.learners.algorithms.custom",
    "Client": "phistar.app.library.client",
    "Collector": "phistar.app.library.collector",
    "Identifier": "phistar.app.library.identifier",
    "InputError": "phistar.solvers.errors",
    "ServerError": "phistar.app.errors",
    "analyze": "phistar.app.library.analysis",
    "assess": "phistar.app.library.assessment",
    "plot": "phistar.app.render.figures",
    "simulate": "phistar.app.library.simulation",
    "sweep": "phistar.app.library.sweeps",
    "verify": "phistar.app.library.verification",
}


def __getattr__(name: str) -> object:
    if name not in _HOMES:
        raise AttributeError(f"module 'phistar' has no attribute {name!r}")
    return globals().setdefault(name, getattr(import_module(_HOMES[name]), name))


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
