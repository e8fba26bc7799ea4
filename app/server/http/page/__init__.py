"""The web page at `/`: static files, and the routes that draw and tabulate its answers."""
