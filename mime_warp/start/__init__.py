"""Checks of the starting state, on the host, so that they need no compiled kernel."""
