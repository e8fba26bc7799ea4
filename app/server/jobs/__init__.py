"""Work that outlives a request, and the server: stored in SQLite, and run in pieces."""
