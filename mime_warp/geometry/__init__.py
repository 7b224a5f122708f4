"""Oriented triangle and tet meshes, primitives, mass properties and mesh files."""
