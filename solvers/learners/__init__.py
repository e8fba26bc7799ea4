"""Learning algorithms, simulated episode by episode.

A `Learner` (memory.py) holds all that an algorithm knows, and a `World` (world.py) the truth. Only
the episode loop (loop.py) touches both. An `Algorithm` (algorithm.py) declares what it needs, and
yields phases: each is a compiled rule for the loop to play until a goal is met. It builds them from
planning.py and covering.py. Only registry.py names the files of algorithms/.
"""
