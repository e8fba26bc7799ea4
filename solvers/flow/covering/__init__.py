"""The least flow under covering rows: the fewest episodes in a flow η with k_j·η ≥ c_j for all j.

φ*(c) is the case of one row for each triple, and the same certificate judges both: a policy gives
max c_j/(k_j·p^π), and prices μ ≥ 0 by row give Σ μ·c / V*(Σ μ_j·k_j).
"""
