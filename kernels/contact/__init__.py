"""Barrier and friction forces, written once on four-vertex stencils."""
