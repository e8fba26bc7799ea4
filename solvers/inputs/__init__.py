"""From what users hold to the one MDP type: the input forms, their readers and the catalogue."""
