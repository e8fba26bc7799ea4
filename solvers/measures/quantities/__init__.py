"""The declarations, one family a file."""
