"""A running simulation as a source of frames. All of it runs on the thread that steps."""
