"""The meshes and the robot of the examples."""
