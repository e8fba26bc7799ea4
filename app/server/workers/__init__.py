"""Warm child processes that run one task at a time, and can be killed."""
