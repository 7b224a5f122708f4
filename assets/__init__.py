"""The meshes of the examples."""
