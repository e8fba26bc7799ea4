"""Methods that propose policies and prices. None makes a bracket."""
