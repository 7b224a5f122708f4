"""Kinematic trees as plain data, and the URDF reader."""
