"""Segmented reductions and the conjugate gradient method."""
