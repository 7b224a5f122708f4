"""Reads MJCF. The `mujoco` package compiles it, so that defaults, includes and inertias are its own."""
