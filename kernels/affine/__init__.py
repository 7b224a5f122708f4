"""Affine bodies, whose twelve unknowns are the velocities of the four corners of a cage."""
