"""Joins segments, parts, joints and drives into mechanisms, in NumPy, so that `check` compiles nothing."""
