"""A simulation's options, checked against its MDP and its algorithm's declarations."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from phistar.app.core.analysis_inputs import read_target
from phistar.app.schema.simulate import RunOptions, SimulateRequest
from phistar.solvers.errors import InputError, LimitError
from phistar.solvers.inputs.axes import Axis, axes_of
from phistar.solvers.inputs.cells import read_policy
from phistar.solvers.inputs.words import unknown
from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm
from phistar.solvers.learners.algorithms.custom import host
from phistar.solvers.learners.batch import Wanted
from phistar.solvers.learners.experiment import check, default_max_episodes, learns_transitions
from phistar.solvers.learners.registry import ALGORITHMS, OPTIONS
from phistar.solvers.learners.settings import (
    GUESS,
    KNOWN_SUPPORT,
    POLICY,
    POOLED_COUNTS,
    TARGET,
    LearnerSettings,
)
from phistar.solvers.mdp.limits import Limits
from phistar.solvers.mdp.model import MDP
from phistar.solvers.mdp.policies import uniform_policy
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.numerics.arrays import Floats

_SMALLEST = 1e-280  # ε and δ, which the algorithms divide further
_MOST_NUMBERS = 2_000_000  # that `include` adds to an answer, over all runs
_MOST_CHECKPOINTS = 100_000  # over all runs


@dataclass(frozen=True, eq=False)
class Setup:
    """A request that can be run."""

    mdp: MDP
    algorithm: type[Algorithm]
    options: RunOptions
    inputs: Inputs  # for the bounds
    settings: LearnerSettings  # its target and policy are still as the user gave them
    wanted: Wanted
    warnings: list[str]

    @property
    def plays_optimal_policy(self) -> bool:
        return POLICY in self.algorithm.options and self.inputs.behavior_policy is None


def read_setup(options: SimulateRequest, limits: Limits, mdp: MDP | None = None) -> Setup:
    """An `mdp` stands for the request's."""
    mdp, chosen = mdp or options.mdp.build(limits, options.time_limit), options.algorithm
    algorithm = host(chosen) if callable(chosen) else ALGORITHMS[chosen]
    mdp.check_time_limit(options.time_limit)
    changed = _changed(options)
    read = {option.name for option in algorithm.options}
    if GUESS.name in changed.keys() & read:
        spec = changed[GUESS.name]
        spec = spec.model_copy(update={"horizon": spec.horizon or mdp.horizon})
        changed[GUESS.name] = guess = spec.build(limits, options.time_limit)
        check_guess(guess, axes_of(mdp.table))
    unit = mdp.reward_scale if algorithm.family is BEST_POLICY else 1.0
    settings = LearnerSettings(
        epsilon=max(options.epsilon / unit, _SMALLEST),
        delta=max(options.delta, _SMALLEST),
        max_episodes=_max_episodes(mdp, algorithm, options),
        options={name: value for name, value in changed.items() if name in read},
        unit=unit,
    )
    target, unreachable = read_target(mdp, settings[TARGET])
    if unreachable:
        raise InputError(
            f"target asks for visits to {unreachable.name(mdp)}, which no policy reaches, so no "
            "run could stop. Set it to 0, or give the target as [s][a]."
        )
    inputs = Inputs(
        target=target,
        epsilon=options.epsilon,
        delta=options.delta,
        sigma=options.sigma,
        pooled_counts=settings[POOLED_COUNTS],
        known_support=settings[KNOWN_SUPPORT],
        behavior_policy=_read_policy(mdp, settings[POLICY]),
    )
    check(mdp, algorithm, settings, target.weights)
    include = options.include or ()
    modelled = "model" in include and learns_transitions(algorithm, settings)
    wanted = Wanted(options.checkpoints or (), "counts" in include, modelled)
    _check_room(mdp, options.runs, wanted)

    name, most, warnings = algorithm.name, settings.max_episodes, []
    if ignored := sorted(changed.keys() - read):
        warnings.append(f"{name} does not use {' or '.join(ignored)}.")
    if not algorithm.stops:
        warnings.append(
            f"{name} has no stopping rule: it plays its budget of {most:,} episodes "
            "(max_episodes), whether or not that is enough for ε."
        )
    if "model" in include and not modelled:
        warnings.append(f"{name} estimates no transitions here, so its runs have no model.")
    if max(wanted.checkpoints, default=0) > most:
        warnings.append(f"No run reaches the checkpoints past max_episodes, {most:,}.")
    return Setup(mdp, algorithm, options, inputs, settings, wanted, warnings)


def check_guess(guess: MDP, axes: dict[str, Axis]) -> None:
    for ours, theirs in ((axes[initial], axes_of(guess.table)[initial]) for initial in "hsa"):
        if ours.count != theirs.count:
            raise InputError(f"guess has {theirs.count:,} {ours.what}s, and not {ours.count:,}.")
        if ours.names and theirs.names and ours.names != theirs.names:
            raise InputError(f"guess names the {ours.what}s differently, or in another order.")


def _changed(options: RunOptions) -> dict[str, Any]:
    """The declared options that are not at their defaults."""
    values = ((option, getattr(options, name)) for name, option in OPTIONS.items())
    return {
        option.name: value
        for option, value in values
        if value is not None and not (np.isscalar(value) and value == option.default)
    }


def _max_episodes(mdp: MDP, algorithm: type[Algorithm], options: RunOptions) -> int:
    """By default it reaches the last checkpoint, where a budget also ends."""
    last = max(options.checkpoints or [0])
    usual = 0 if last and not algorithm.stops else default_max_episodes(mdp, algorithm)
    return options.max_episodes or max(last, usual)


def _read_policy(mdp: MDP, spec: Any) -> Floats | None:
    """None stands for the optimal exploration policy."""
    if not isinstance(spec, str):
        return read_policy(mdp, spec, "policy")
    if spec not in POLICY.choices:
        raise InputError(unknown("policy", spec, POLICY.choices))
    return uniform_policy(mdp) if spec == "uniform" else None


def _check_room(mdp: MDP, runs: int, wanted: Wanted) -> None:
    table = mdp.table
    rows = table.next_state.size * (mdp.horizon if table.stage is None else 1)
    each = wanted.counts * mdp.horizon * mdp.states * mdp.actions + wanted.model * 5 * rows
    if runs * each > _MOST_NUMBERS:
        raise LimitError(
            f"include could add {each:,} numbers for each of {runs:,} runs, and the limit is "
            f"{_MOST_NUMBERS:,} in all. Lower runs or the horizon."
        )
    if runs * len(wanted.checkpoints) > _MOST_CHECKPOINTS:
        raise LimitError(
            f"{runs:,} runs with {len(wanted.checkpoints):,} checkpoints each are over the limit "
            f"of {_MOST_CHECKPOINTS:,} checkpoints in all."
        )
