"""PEDEL's leading term, H⁴/ε'² times a sum of one design problem for each stage.

With ε' = max(ε, Δ_min) and q^π = p_h^π/max(1, Δ(π)/ε'), a stage is min_ρ max_π Σ (q^π)²/ρ, over
occupancies ρ and deterministic π. The inner maximum is of a convex function, and is hard.

A *column* is a vector m whose value at ρ is Σ m/ρ, such as (q^π)². For any mix m of policies'
columns and any λ ≥ 0, the stage is at least (Σ √(m·λ))²/V*(λ); λ = m/ρ² is tight at the best ρ.
With U ≥ q^π for all π, the stage is at most max Σ U·q^π/ρ, an MDP with one constraint.

Each method has a `prove_` function, which makes its number from a proof and knows no search. The
form of the problem is that of Al-Marjani, Tirinzoni and Kaufmann, COLT 2023, appendix F.3.1.
"""
