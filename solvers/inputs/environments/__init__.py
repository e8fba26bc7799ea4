"""Gymnasium environments, in both directions. Gymnasium is imported only where it is needed."""
