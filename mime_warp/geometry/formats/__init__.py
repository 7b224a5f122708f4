"""A reader for each mesh format. Each raises ValueError, with the cause and its place.

meshio allocates whatever a header claims, and passes over cells that it does not know; trimesh cannot read a
binary PLY of mixed polygons. So those formats are read here, and the tests hold them against both libraries.
"""
