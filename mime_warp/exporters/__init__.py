"""Plain data to USD stages, port recordings, scene files and pictures."""
