from collections import deque

from phistar.solvers.flow.solve import narrow_flow


def minimum_flow(mdp, target, **options):
    """The last bracket of `narrow_flow`."""
    return deque(narrow_flow(mdp, target, **options), maxlen=1)[0]
