"""Lower bounds on the episodes of any (ε,δ)-PAC learner. docs/lower-bounds.md has the proof.

A *confusion* is a pair of alternative MDPs M₁ and M₂ that share no ε-optimal policy. With k_i the
divergence from M to M_i at each triple, a learner's expected visits η have η·k ≥ 1 for any *order*
w in (0, 1], where

    k = (w·k₁ + (1−w)·k₂)/d(w),    d(w) = −log((1−δ)^w·δ^(1−w) + δ^w·(1−δ)^(1−w)),

or by coupling, k = (1 − Σ min(p, p¹, p²))/(1 − 2δ). So for any weights μ ≥ 0, it needs
Σ μ / V*(Σ μ·k) episodes. That two MDPs share no such policy is shown by their *conflict*: for a
*mix* t, a lower bound on (1−t)·Δ¹(π) + t·Δ²(π) that exceeds ε.

`check` makes the bound, from `hypotheses` and `contrast`. The rest only searches.
"""
