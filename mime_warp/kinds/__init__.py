"""A file per kind: its settings, its ports, and what it adds to the step."""
