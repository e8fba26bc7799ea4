"""What knows no MDP: compilation, vector lanes, brackets, logarithms and sparse Cholesky."""
