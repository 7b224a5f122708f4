"""The constants of hydrodynamics, with their reasons. docs/fluids.md explains the method."""

import warp as wp

from mime_warp.kernels.base.algebra import f64

# --- Walls. Lengths are in spacings of the body's points, unless stated. ---

# Its points resolve the flow down to this clearance from a plane. Nearer, it is solved as if lifted to it.
LEAST_HEIGHT = f64(0.55)
# Other walls are dented to stay this far from its points, which resists about as the clearance after it does.
LEAST_WALL_DISTANCE = f64(0.75)
LEAST_CAVITY_CLEARANCE = f64(0.26)
BODY_BLUR = f64(0.4)  # of its points, as a wall sees them
# In roots of a wall node's area. With this, a lattice of nodes lets the fluid slip no more than it drags it.
WALL_BLUR = f64(0.5)
LARGEST_NODE = f64(4.0)  # in areas of a node that faces its ray; a grazing one would reach into the body
FARTHEST_HIT = f64(60.0)  # in distances of the nearest wall. Walls beyond add nothing in float32
# If this fraction of its rays hit, the body is enclosed. The rest are closed, as if the channel went on.
ENCLOSED = f64(0.9)
ENCLOSURE_REACH = f64(4.0)  # in harmonic means of the hits. A disturbance has died out by there
DEPTH_JUMP = f64(3.0)  # neighbouring hits whose distances differ by this factor are not on one wall
# The mean of |radius / distance| between the hits and one plane, below which the walls are that plane.
FLATNESS = f64(0.004)
# The same, as a fraction of that plane's own. Or a far pebble would pass for one, and carry all the fluid.
FAR_FLATNESS = f64(0.25)
SCREENING_LENGTH = f64(0.43)  # in harmonic means of the hits: it gives the far field of Blake's image

# These, down to `WARM_TOLERANCE`, are multiplied by a swimmer's fineness.
# The walls are solved for again once the body has moved by one of these, if it has taken `REST_STEPS` since.
CLEARANCE_CHANGE = f64(0.01)  # of its clearance
SHIFT = f64(0.05)  # of its distance from the nearest wall
TURN = f64(0.16)  # rad
REST_STEPS = wp.constant(8)
URGENT_CHANGE = f64(5.0)  # or at once, after so many times as much
WALL_TOLERANCE = wp.float32(3e-4)  # r.z over the resistance, which errs by a few times that
# The result is soon as stale as the last one was. So r.z need only fall by the first, and to the second.
WARM_REDUCTION = wp.float32(0.1)
WARM_TOLERANCE = wp.float32(1e-2)
LEAST_WALL_FINENESS = f64(1e-3)  # of those tolerances: a closer solve takes many times as long
MOST_WALL_ITERATIONS = wp.constant(80)

# For gradients, the walls are solved for again at poses to either side. Small steps would magnify the jumps
# where a ray leaves a wall; these have an error of about their square.
SLOPE_SHIFT = f64(0.02)  # of its clearance
FLAT_SLOPE_SHIFT = f64(0.003)  # beside a plane nothing jumps, and the drag of a lifted body is steep
SLOPE_TURN = f64(0.03)  # rad, at most
SLOPE_FINENESS = f64(1e-3)
# A cavity's resistance errs only to second order under its unmoved forces, and alike on both sides.
# So unless a flow needs the change of the forces too, it is solved for only where its nodes have jumped.
JUMP_FINENESS = f64(10.0)

# --- Lubrication ---

FILM_REACH = f64(1.5)  # in spacings beyond the least height: a point further off has no sample that near
FILM_FADE = f64(0.5)  # in spacings: see `film_share`
TOUCH_GAPS = f64(2.0)  # a body that bears load within this many gaps counts as touching
# In spacings: the clearance at which the points of two bodies begin to miss their squeeze film.
PAIR_REACH = f64(1.2)
FILM_SLOTS = wp.constant(12)  # a ball has no more neighbours in a dense packing

# --- Walls that yield ---

# How much of a wall's change of twist a held swimmer is expected to follow. At 0, two that are in fact free
# would swap their velocities for ever. At 1, a light wall would ring beside one that is fixed.
HELD_RESPONSE = f64(0.5)

# A swimmer's film feels a wall's last twist, so if contact ties the two, it acts on them as a mass. That of
# its squeezing, which contact bears anyway, is kept below this fraction of the wall's own.
TOUCHING_FILM_MASS = f64(0.05)

# --- Neighbours ---

# Of a body's last step, in what the fluid's solve takes it to be doing. At 1 a stiff film would ring.
RELAXATION = f64(0.75)
SAME_PLANE = f64(1e-3)  # in rad, and in distances from it
COUPLING_TOLERANCE = f64(1e-6)  # r.z over the power that the bodies dissipate, at a fineness of 1
LEAST_COUPLING_FINENESS = f64(1e-6)  # float32 allows no closer solve
MOST_COUPLING_ITERATIONS = wp.constant(100)
