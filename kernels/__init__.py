"""All Warp code. Arrays in, arrays out: nothing here knows a scene or a file."""
