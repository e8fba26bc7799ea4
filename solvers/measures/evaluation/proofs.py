"""What a search leaves behind, so that its bracket can be made again without it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from phistar.solvers.flow.certificate import FlowBracket, lower_bound, upper_bound
from phistar.solvers.flow.target import Target
from phistar.solvers.mdp.model import MDP
from phistar.solvers.numerics.arrays import Floats, Ints, frozen

FLOW = "flow"  # the kind whose arrays, by live triple, an answer shows as `policy` and `prices`


class Refuted(Exception):
    """A claim does not hold, or its proof is malformed. The message is a sentence."""


class Incomplete(Refuted):
    """A proof lacks an array, as one in a form that is no longer read does. It counts as none."""


@dataclass(frozen=True, eq=False)
class Proof:
    """Named arrays of finite numbers. Anyone may have written them: read with the methods."""

    kind: str
    arrays: Mapping[str, NDArray[Any]]

    def numbers(
        self, name: str, *shape: int | None, least: float = 0.0, most: float = math.inf
    ) -> Floats:
        """An array of this shape, where None is any length."""
        if name not in self.arrays:
            raise Incomplete(f"Its {self.kind} proof lacks {name}.")
        array = np.asarray(self.arrays[name], np.float64)
        empty = [length or 0 for length in shape]
        if array.size == 0 == math.prod(empty):  # JSON keeps no shape of an empty array
            array = array.reshape(empty)
        fits = (wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True))
        if array.ndim != len(shape) or not all(fits):
            raise Refuted(f"In its {self.kind} proof, {name} has the wrong shape.")
        if not (np.isfinite(array) & (least <= array) & (array <= most)).all():
            raise Refuted(f"In its {self.kind} proof, {name} is not within [{least:g}, {most:g}].")
        return frozen(array.ravel(), np.float64).reshape(array.shape)

    def indices(self, name: str, *shape: int | None, below: int, least: int = 0) -> Ints:
        array = self.numbers(name, *shape, least=least, most=below - 1)
        if (array != np.floor(array)).any():
            raise Refuted(f"In its {self.kind} proof, {name} must be whole numbers.")
        return frozen(array.ravel(), np.int64).reshape(array.shape)


def of_kind(proofs: Iterable[Proof], kind: str) -> list[Proof]:
    return [proof for proof in proofs if proof.kind == kind]


def proved_flow(mdp: MDP, low: Target, high: Target, proof: Proof) -> FlowBracket:
    """The bracket that a policy and prices prove on φ* of any target between the two."""
    policy, prices = (proof.numbers(name, mdp.live_triples) for name in ("policy", "prices"))
    ends = lower_bound(mdp, low, prices), upper_bound(mdp, high, policy)
    return FlowBracket(*ends, policy, prices)
