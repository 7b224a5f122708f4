"""The step: unknowns, the contact solve, buffers and launching. It names no kind."""
