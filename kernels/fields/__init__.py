"""Magnetic fields, and what they do to moments."""
