"""EPRL (Tirinzoni, Al-Marjani and Kaufmann, NeurIPS 2022), for a known graph and noisy rewards.

Each arc's mean has the bonus √(β/n), β = 2σ²·log(4n²·arcs/δ). An arc is dropped once no path
through it can match the best lower value of that path's start. It stops when the widest
confidence interval of an active path is within ε or one path is left, and recommends the active
path with the best upper value. An arc is active while its cell is `available`.

It plays the widest path. Under `max_coverage`, every other episode, from the first, plays the path
through the most arcs of fewest visits instead.
"""

import math

import numpy as np

from phistar.solvers.errors import InputError
from phistar.solvers.learners.algorithm import BEST_POLICY, Algorithm, Need
from phistar.solvers.learners.loop import Phase, Phases, rule
from phistar.solvers.learners.memory import Learner
from phistar.solvers.learners.records import HUGE, NONE, Records, record
from phistar.solvers.learners.settings import BONUS_SCALE, LearnerSettings, Option
from phistar.solvers.mdp.model import MDP
from phistar.solvers.measures.evaluation.inputs import Inputs
from phistar.solvers.numerics.arrays import Floats, Ints
from phistar.solvers.numerics.compiled import inlined, lean_kernel
from phistar.solvers.numerics.draws import uniform

SIGMA = Option(
    "sigma", float, Inputs.sigma, "The Gaussian reward noise of `eprl`.", limits={"gt": 0}
)
SAMPLING = Option(
    "sampling",
    str,
    "max_diameter",
    "The sampling rule of `eprl`.",
    choices=("max_diameter", "max_coverage"),
)

_ROUNDING = 1e-12  # a stage; keeps rounding from dropping the best path when σ is tiny

# The active paths through a node.
_PATHS = record(
    index="f8",  # the most that the sampling rule collects from here
    lead="f8",  # how far the best path up to here is ahead of its start's lower value
    forks="?",  # whether more than one leads on
)
_Own = tuple[Records, bool, Floats]  # those, whether the rule is max_coverage, and γ^h


class EPRL(Algorithm):
    name, title, family = "eprl", "EPRL", BEST_POLICY
    statistic = "width of the widest active path"
    options = (SIGMA, SAMPLING, BONUS_SCALE)
    bounds = ("noisy_bpi_lower_bound", "deterministic_lower_bound")
    told = Need.TRANSITIONS | Need.REWARD_SAMPLES
    effort = 0.2

    @classmethod
    def reward_noise(cls, settings: LearnerSettings) -> float:
        return settings[SIGMA] / settings.unit

    @classmethod
    def check(cls, mdp: MDP, settings: LearnerSettings) -> None:
        if not mdp.deterministic:
            raise InputError(
                "eprl needs deterministic transitions, and this MDP has random ones. "
                "Use bpi_ucrl or bpi_ucbvi."
            )

    @classmethod
    def tell(cls, mdp: MDP, settings: LearnerSettings) -> Floats:
        """A discount shrinks the noise with the rewards."""
        return mdp.stage_weights

    def phases(self) -> Phases:
        learner, settings = self.learner, self.settings
        cells, state = learner.cells, learner.state
        learner.set_rewards(0.0, state["ending_reward"])
        state["base"] = math.log(4 * cells["available"].sum()) - math.log(settings.delta)
        state["scale"] = settings[BONUS_SCALE] * self.reward_noise(settings)
        cells["bonus"] = HUGE
        learner.begin(threshold=settings.epsilon)
        paths = np.zeros(learner.nodes.shape, _PATHS)
        yield Phase(_RULE, (paths, settings[SAMPLING] == "max_coverage", self.given))

    def recommend(self) -> Ints:
        return self.learner.greedy("upper")


@inlined
def _observe(learner: Learner, own: _Own) -> None:
    state = learner.registers[0]
    for h in range(learner.path.size):
        step = learner.path[h]
        if step.state != NONE:
            cell = learner.cells[h, step.state, step.action]
            cell.reward += (step.reward - cell.reward) / cell.visits
            beta = 2 * (state.base + 2 * math.log(cell.visits))
            cell.bonus = state.scale * own[2][h] * math.sqrt(beta / cell.visits)


@inlined
def _think(learner: Learner, own: _Own) -> int:
    state, (paths, alternates, _) = learner.registers[0], own
    while True:
        _bound_paths(learner, paths, alternates and state.episodes % 2 == 0)
        if not _eliminate(learner, paths):
            break
    state.statistic = 0.0
    for s in range(learner.cells.shape[1]):
        if learner.start[s] > 0 and paths[0, s].forks:
            state.statistic += learner.start[s] * learner.nodes[0, s].width
    return learner.cells.size


@lean_kernel
def _bound_paths(learner: Learner, paths: Records, covers: bool) -> None:
    """The best upper and lower value, width and sampling index of the active paths from a node."""
    cells, nodes, rows, state = learner.cells, learner.nodes, learner.rows, learner.registers[0]
    horizon, states, actions = cells.shape
    fewest_visits = math.inf
    if covers:
        for cell in cells.flat:
            if cell.available:
                fewest_visits = min(fewest_visits, cell.visits)
    for h in range(horizon - 1, -1, -1):
        for s in range(states):
            node, here = nodes[h, s], paths[h, s]
            node.upper = node.lower = node.width = here.index = here.lead = -math.inf
            here.forks = False
            ties = 0
            for a in range(actions):
                cell = cells[h, s, a]
                if not cell.available:
                    continue
                edge = learner.edges[rows[learner.layer[h], s, a].first]
                later, there = nodes[h + 1, edge.successor], paths[h + 1, edge.successor]
                cell.upper = cell.reward + cell.bonus + later.upper
                cell.lower = cell.reward - cell.bonus + later.lower
                cell.width = 2 * cell.bonus + later.width
                index = (cell.visits == fewest_visits) + there.index if covers else cell.width
                here.forks |= there.forks or ties > 0
                node.upper, node.lower = max(node.upper, cell.upper), max(node.lower, cell.lower)
                node.width = max(node.width, cell.width)
                if index >= here.index:
                    ties = ties + 1 if index == here.index else 1
                    if ties == 1 or uniform(state) * ties < 1:
                        here.index, node.choice = index, a


@lean_kernel
def _eliminate(learner: Learner, paths: Records) -> bool:
    """Drop the arcs that no possibly optimal path takes. True if there were any."""
    cells, nodes, rows = learner.cells, learner.nodes, learner.rows
    horizon, states, actions = cells.shape
    for s in range(states):
        if learner.start[s] > 0:
            paths[0, s].lead = -nodes[0, s].lower
    dropped = False
    for h in range(horizon):
        for s in range(states):
            lead = paths[h, s].lead
            for a in range(actions):
                cell = cells[h, s, a]
                if not cell.available:
                    continue
                if lead + cell.upper < -_ROUNDING * horizon:
                    cell.available, dropped = False, True
                else:
                    edge = learner.edges[rows[learner.layer[h], s, a].first]
                    there = paths[h + 1, edge.successor]
                    there.lead = max(there.lead, lead + cell.reward + cell.bonus)
    return dropped


_RULE = rule("eprl", _think, observe=_observe)
