"""From what users write, in JSON or in Python, to a `Table`. Start at `description.py`."""
