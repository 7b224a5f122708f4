"""Soft bodies of linear tets."""
