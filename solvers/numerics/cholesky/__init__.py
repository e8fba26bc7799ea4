"""Sparse Cholesky factors of A·D·Aᵀ, by dense fronts over LAPACK. A·D·Aᵀ itself is never formed."""
