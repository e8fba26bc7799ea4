"""The functions of `phistar`, their results, and the client."""
