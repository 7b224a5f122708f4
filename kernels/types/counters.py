"""Places in the array of the solver's counters, which the report is made from."""

import warp as wp

PASSES = wp.constant(0)
NEWTON_ITERATIONS = wp.constant(1)
LINEAR_ITERATIONS = wp.constant(2)
MOST_CONTACTS = wp.constant(3)
COUNTER_COUNT = 4
# Under these keys in the report.
REPORTED = {
    "collision_passes": PASSES,
    "newton_iterations": NEWTON_ITERATIONS,
    "linear_iterations": LINEAR_ITERATIONS,
    "max_contacts": MOST_CONTACTS,
}
