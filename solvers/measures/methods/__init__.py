"""The searches and checks that are too long to stand in a declaration."""
