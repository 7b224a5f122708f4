"""The default gap, as fractions of a body's measures. `model/scales.py` chooses among them."""

GAP_OF_SIZE = 3e-3  # no default gap is wider
GAP_OF_THICKNESS = 0.1
GAP_OF_EDGE_LENGTH = 0.05  # the gap of a shell is its thickness, or this fraction of its edges if more
