"""Ports, wiring, their checks against the vocabulary, and the two tables."""
