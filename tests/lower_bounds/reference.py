"""The theorem in dense NumPy, read from an answer's JSON. It shares no code with the solvers."""

import itertools
import math
from dataclasses import dataclass, replace

import numpy as np

NAMES = ("bpi_lower_bound", "noisy_bpi_lower_bound", "reward_free_lower_bound")


@dataclass
class Plain:
    """The last column of `p` is the end of the episode."""

    p: np.ndarray  # [h][s][a][s' or end]
    r: np.ndarray  # undiscounted
    live: np.ndarray
    start: np.ndarray
    discount: float = 1.0
    pooled: bool = False
    known_support: bool = False
    reached: np.ndarray | None = None  # the live triples, where `live` has more

    @classmethod
    def of(cls, dense, discount=1.0, pooled_counts=False, known_support=False):
        going = dense.transitions * ~dense.terminal
        ends = (dense.transitions * dense.terminal).sum(axis=-1, keepdims=True)
        p = np.concatenate((going, ends), axis=-1)
        start = dense.initial * ~dense.terminal
        plain = cls(p, dense.rewards, dense.live(), start, discount, pooled_counts, known_support)
        if pooled_counts:  # a change can bring any state to any stage
            plain.live = np.broadcast_to(dense.available & ~dense.terminal[:, None], p.shape[:3])
        plain.reached = dense.live()
        return plain

    @property
    def can_end(self):
        return self.start.sum() < 1 - 1e-12 or bool(
            (self.p[:-1, ..., -1] * self.reached[:-1]).any()
        )

    def backwards(self, reward, p=None):
        """V* and the value gaps, where mass that ends or is missing earns nothing more."""
        p, value, gaps = (
            self.p if p is None else p,
            np.zeros(len(self.start)),
            np.zeros(self.r.shape),
        )
        for h in reversed(range(len(self.r))):
            q = np.where(self.live[h], reward[h] + p[h, ..., :-1] @ value, -np.inf)
            value = np.where(self.live[h].any(axis=1), q.max(axis=1), 0.0)
            gaps[h] = np.where(self.live[h], value[:, None] - q, 0.0)
        return self.start @ value, gaps

    @property
    def counted(self):
        return self.r * self.discount ** np.arange(len(self.r))[:, None, None]

    def changed(self, change):
        p, r, reached = self.p.copy(), self.r.copy(), self.reached
        if self.pooled:
            change = {
                k: [[h, *x] for x in rows for h in range(len(r))] for k, rows in change.items()
            }
            reached = np.broadcast_to(reached.any(axis=0), (len(r) + 1, *r.shape[1:]))
        for h, s, a, *_ in change["transitions"]:
            p[int(h), int(s), int(a)] = 0
        for h, s, a, to, mass in change["transitions"]:
            own = self.p[int(h), int(s), int(a), int(to)] > 0
            assert reached[int(h), int(s), int(a)] and mass >= 0
            assert own or (self.can_end if to == -1 else reached[int(h) + 1, int(to)].any())
            assert own or not (self.known_support and mass)
            p[int(h), int(s), int(a), int(to)] += mass
        for h, s, a, mean in change["rewards"]:
            r[int(h), int(s), int(a)] = mean
        return replace(self, p=p / p.sum(axis=-1, keepdims=True), r=r)

    def pair(self, confusion):
        base = self
        if confusion.get("rewards") is not None:
            base = replace(self, r=np.zeros(self.r.shape), discount=1.0)
            base = base.changed({"transitions": [], "rewards": confusion["rewards"]})
            assert 0 <= base.r.min() <= base.r.max() <= 1
        return base, base.changed(confusion["first"]), base.changed(confusion["second"])

    def divergence(self, other, sigma):
        ratio = np.divide(other.p, self.p, out=np.ones(self.p.shape), where=self.p > 0)
        terms = np.where(self.p > 0, self.p * (ratio - 1 - np.log(ratio)), other.p)
        return terms.sum(axis=-1) + (self.r - other.r) ** 2 / (2 * sigma**2)

    def policies(self):
        nodes = np.argwhere(self.live.any(axis=2))
        for actions in itertools.product(*(np.flatnonzero(self.live[h, s]) for h, s in nodes)):
            policy = np.zeros(self.r.shape)
            policy[nodes[:, 0], nodes[:, 1], actions] = 1
            yield policy

    def visits(self, policy):
        visits, mass = np.zeros(self.r.shape), self.start
        for h in range(len(self.r)):
            visits[h] = mass[:, None] * policy[h]
            mass = np.einsum("sa,sat->t", visits[h], self.p[h, ..., :-1])
        return visits

    def policy_gaps(self, policies):
        gaps = self.backwards(self.counted)[1]
        return np.array([(self.visits(policy) * gaps).sum() for policy in policies])


def covering_row(plain, confusion, epsilon, delta, sigma):
    base, first, second = plain.pair(confusion)
    w, t = confusion["order"], confusion["mix"]
    cost = (1 - t) * first.backwards(first.counted)[1] + t * second.backwards(second.counted)[1]
    assert -base.backwards(-cost, np.minimum(first.p, second.p))[0] > epsilon
    if w is None:
        shared = np.minimum(base.p, np.minimum(first.p, second.p)).sum(axis=-1)
        return np.where((first.r != base.r) | (second.r != base.r), 1, 1 - shared) / (1 - 2 * delta)
    one, two = base.divergence(first, sigma), base.divergence(second, sigma)
    if w == 1:
        assert one.max() < 1e-25
        return two / ((1 - 2 * delta) * math.log((1 - delta) / delta))
    affinity = (1 - delta) ** w * delta ** (1 - w) + delta**w * (1 - delta) ** (1 - w)
    return (w * one + (1 - w) * two) / -math.log(affinity)


def bound(plain, confusions, epsilon, delta, sigma=1.0):
    if not confusions:
        return 0.0
    prices = sum(c["weight"] * covering_row(plain, c, epsilon, delta, sigma) for c in confusions)
    return sum(c["weight"] for c in confusions) / plain.backwards(prices)[0]


def proved(plain, entry, epsilon, delta, sigma=1.0):
    """What a quantity's certificate proves: its confusions, or else the prices of the floor."""
    if "prices" not in entry:
        return bound(plain, entry.get("confusions"), epsilon, delta, sigma)
    prices = np.array(entry["prices"])
    paid = prices.max(axis=0) if plain.pooled else prices
    return (1 - 2 * delta) * paid.sum() / plain.backwards(prices)[0]
