import json

from phistar import MDP
from phistar.solvers.mdp.dynamic import optimal_values, start_value
from tests.support.requests import as_json


def via_json(fields):
    return MDP.from_fields(**json.loads(as_json(fields)))


def value(mdp):
    return start_value(mdp.network, optimal_values(mdp.network, mdp.rewards)[0])
