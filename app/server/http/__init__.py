"""The HTTP service. It moves bytes; workers parse, solve and serialise."""
