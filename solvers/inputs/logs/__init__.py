"""Logs of episodes, as people hold them."""
