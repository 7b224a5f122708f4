"""UsdPhysics stages, as the tables of a scene file."""
