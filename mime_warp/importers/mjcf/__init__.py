"""A whole MJCF model as the tables of a scene file."""
