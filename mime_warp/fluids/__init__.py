"""Slow viscous flow around bodies, worked out on the host at build."""
