"""The viewer. The thread that steps hands frames to the thread that serves pages, and never waits for it."""
