"""From a checked request to its answer, in the same way for every interface."""
