"""Gradients of a run: the tape, what it keeps, and the backward pass over that."""
