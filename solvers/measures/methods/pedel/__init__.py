"""PEDEL's leading term, H⁴/ε'² times a sum of one design problem for each stage.

With ε' = max(ε, Δ_min) and q^π = p_h^π/max(1, Δ(π)/ε'), a stage is min_ρ max_π Σ (q^π)²/ρ, over
occupancies ρ and deterministic π. The inner maximum is of a convex function, and is hard.

This is the problem of `flow/design.py`, with a column (q^π)² for each policy, so any mix of those
gives a lower end. With U ≥ q^π for all π, the stage is at most max Σ U·q^π/ρ, an MDP with one
constraint.

Each method has a `prove_` function, which makes its number from a proof and knows no search. The
form of the problem is that of Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, appendix F.3.1.
"""
