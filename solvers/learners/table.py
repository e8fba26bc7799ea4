"""Moved to registry.py."""

from phistar.solvers.learners.registry import ALGORITHMS

__all__ = ["ALGORITHMS"]
