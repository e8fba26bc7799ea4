"""Answers for people to read. Each table and figure is made from an answer alone."""
