"""Mechanisms in joint coordinates. A thread takes one mechanism in one world."""
