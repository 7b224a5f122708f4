"""Magnetic fields and flows, and what the former do to moments."""
