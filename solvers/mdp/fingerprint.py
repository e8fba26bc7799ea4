"""A short name for an MDP's live part, which tells whether an answer belongs to it."""

import hashlib

import numpy as np

from phistar.solvers.mdp.model import MDP

# Machines may differ in the last bits of a rescaled row or a mean reward.
_DROPPED_BITS = 10
_CHUNK = 2**16


def fingerprint(mdp: MDP) -> str:
    """Of the sizes, the start, and the live transitions and rewards to about 13 digits."""
    network, table = mdp.network, mdp.table
    places = (
        np.array([mdp.horizon, mdp.states, mdp.actions]),
        network.first_node,
        network.site,
        table.state[mdp.table_row],
        table.action[mdp.table_row],
        network.first_outcome,
        network.successor,
    )
    digest = hashlib.sha256()
    for indices in places:
        digest.update(b"%d:" % indices.size)
        digest.update(np.ascontiguousarray(indices, "<u4").data)
    for numbers in network.start, network.probability, mdp.rewards:
        for begin in range(0, 0 if numbers is None else numbers.size, _CHUNK):
            assert numbers is not None
            bits = (numbers[begin : begin + _CHUNK] + 0.0).view(np.uint64)  # -0.0 is 0.0
            bits += 2 ** (_DROPPED_BITS - 1)
            bits >>= _DROPPED_BITS
            digest.update(bits.astype("<u8", copy=False).data)
    return digest.hexdigest()[:32]
