"""Rigid and soft bodies in contact that never intersects."""
