"""A PRISM or Storm model, built by stormpy 2. A state's choices become its actions, in order."""

import tempfile
from pathlib import Path

import stormpy

import phistar

MODEL = """
mdp
module climb
  x : [0..4] init 0;
  [walk] x < 4 -> 0.6 : (x' = x + 1) + 0.4 : (x' = x);
  [jump] x < 3 -> 0.5 : (x' = x + 2) + 0.5 : (x' = 0);
  [rest] x = 4 -> (x' = x);
endmodule
rewards "view"
  x = 4 : 1;
  [jump] true : 0.1;
endrewards
"""
with tempfile.TemporaryDirectory() as folder:
    (file := Path(folder, "climb.nm")).write_text(MODEL)
    model = stormpy.build_model(stormpy.parse_prism_program(str(file)))

matrix, paid = model.transition_matrix, model.reward_models["view"]
rows, rewards = [], []
for state in range(model.nr_states):
    choices = range(matrix.get_row_group_start(state), matrix.get_row_group_end(state))
    for action, choice in enumerate(choices):
        rows += [[state, action, entry.column, entry.value] for entry in matrix.get_row(choice)]
        reward = paid.get_state_reward(state) if paid.has_state_rewards else 0
        if paid.has_state_action_rewards:
            reward += paid.get_state_action_reward(choice)
        rewards.append([state, action, reward])

[initial] = model.initial_states
mdp = phistar.MDP.from_sparse(rows, sparse_rewards=rewards, initial=initial, horizon=10)
result = phistar.analyze(mdp, quantities=["optimal_value", "coverage", "concentrability"])
print(result)
