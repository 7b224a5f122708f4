"""Every threshold of the solver, with its reason. docs/architecture.md explains the terms.

They are all relative. The scales that they multiply, such as a body's gap and tolerance, are derived from its
size and mass in mime_warp/model/scales.py.
"""

import warp as wp

from mime_warp.core import limits
from mime_warp.kernels.base.algebra import f64

# --- Halving a step ---

MOST_HALVINGS = wp.constant(limits.HALVINGS)
# A solve that fails at this depth is seldom helped by more, and each further one would double its cost.
CONVERGENCE_HALVINGS = wp.constant(8)
# After so many such failures in a step, halving has plainly not helped, and the rest of it is not halved.
MOST_FAILURES = wp.constant(4)
# Of the longest substep that a world can follow. A shorter one is doubled, and is then still short enough.
DOUBLING_MARGIN = f64(0.4)
HALVING_PASSES = wp.constant(60)  # after so many collision passes, two halves are likely to be quicker
# After a substep of more Newton solves, the next is halved if that would make it easier. An easy one takes 3.
COSTLY_SOLVES = wp.constant(7)
# In half sizes. Under a proximal term, so long a Newton step shows that the multipliers are running away.
RUNAWAY_TRAVEL = f64(10.0)
LARGEST_PHASE = f64(limits.PHASE)
LARGEST_RELAXATION = f64(limits.RELAXATION)
LARGEST_FIELD_ROTATION = f64(0.32)  # rad: a twentieth of a turn
# In rad: the rotation of a body that touches something, times how much its moments of inertia differ.
LARGEST_WOBBLE = f64(0.15)
# In rad: what Coriolis and centrifugal forces may add to a link's rotation in a substep.
LARGEST_CORIOLIS_ROTATION = f64(0.01)
CORIOLIS_ONSET = f64(0.002)  # rad^2: a smaller squared rotation of every link cannot come near that
# Of an island's kinetic energy. A contact's normal is that of the substep's end. If that has swung round far,
# it pushes on a pair that is parting, and so does work.
LARGEST_CONTACT_WORK = f64(0.01)
LARGEST_IMPACT_TRAVEL = f64(0.4)  # of two bodies that collide, in the sum of their half sizes
# In rad, of a link that touches something. Past pi its rotation vector would wrap, and friction reverse.
LARGEST_LINK_ROTATION = f64(2.0)

# --- The outer loop ---

# A substep that may not be halved ends at its safe velocities after this many collision passes, unconverged.
MOST_PASSES = wp.constant(150)
# After this many blocked passes in a row, an island gives up the whole move and gets a proximal term.
FALLBACK_PASSES = wp.constant(8)
# The same for a large or a squeezed island, whose passes may each be blocked by another body or vertex.
LARGE_ISLAND_FALLBACK_PASSES = wp.constant(16)
# The fraction of the free part of the move that it then takes. More would leave it too near the obstacle.
FALLBACK_FRACTION = f64(0.7)
# The proximal weight grows after a blocked pass and shrinks after a free one, as in Levenberg-Marquardt.
PROXIMAL_GROWTH = f64(3.0)
PROXIMAL_DECAY = f64(0.4)
LARGEST_PROXIMAL_WEIGHT = f64(1e9)  # it must stay finite over `MOST_PASSES`
# In rad. One pass sweeps a body that has neighbours through no more, so that parabolas follow its arcs.
LARGEST_SWEPT_ROTATION = f64(0.7)
# Every so many blocked passes try curved paths again. The others go straight; see `is_curved`.
CURVED_PASS_PERIOD = wp.constant(4)
# After this many Newton solves in a step, lagged quantities follow ever more slowly, or they could cycle.
RELAXATION_SOLVES = wp.constant(8)

# --- Collision detection ---

# In gaps. Pairs this near are kept as contacts, so that they are known before they close.
CONTACT_REACH = f64(1.5)
# In gaps. So a pair that the search has passed over may close by this much before it must be searched again.
SEARCH_SLACK = f64(0.5)
# In gaps. A move that takes a pair within half of this is a collision, so distances never wear down to zero.
CCD_CLEARANCE = f64(0.04)
# Of the distance at rest between two parts of a solid's surface: their largest gap. Neighbours on a surface
# that is squeezed to less push each other, as a stiff skin would. Much smaller gaps would block moves.
SOLID_SELF_GAP = f64(0.125)
# Conservative advancement stops here, and reports an impact. That is a false alarm at worst.
MOST_CCD_ADVANCES = wp.constant(200)
# Of a stencil's size: the distance below which float64 cannot tell which side a point is on.
CCD_ROUNDING = f64(4e-15)
# A query keeps this many new collisions, and then only earlier ones. A fast body would else list thousands.
MOST_LATE_COLLISIONS = wp.constant(8)
# In bounding radii. The parabolas of a rotation of `LARGEST_SWEPT_ROTATION` stay within this.
PATH_OVERSHOOT = f64(1.01)
# The squared sine below which two directions span no plane, in float64.
PARALLEL_SQUARED_SINE = f64(1e-24)

# Of a cylinder's radius: the error of a distance at which GJK stops. Its normal is then right to the root.
GJK_TOLERANCE = f64(1e-12)
MOST_GJK_ITERATIONS = wp.constant(48)  # each halves an arc of a rim, and two rims take turns
# The sine of the angle from its axis within which a push on a cylinder may count as flat on its cap.
CAP_SINE = f64(0.3)

# --- Linearising contacts ---

# The relaxation factor of a new contact. It acts as at most 1, so the first reversal costs nothing.
FIRST_RELAXATION_FACTOR = f64(2.0)
# It halves when the normal's update reverses, and recovers by this factor otherwise.
RELAXATION_RECOVERY = f64(1.3)
# In passes. Slower, a mollifier would not keep up with a rim that starts to dip.
LONGEST_MOLLIFIER_DELAY = f64(16.0)
# Within this cosine of its last normal, a contact has plainly not changed sides.
SAME_SIDE_COSINE = f64(0.8)
# In half sizes of the smaller body. After a deeper impact the normal is frozen, or the solve could lead one
# body round the other, and back to where it would have been untouched.
DEEP_IMPACT = f64(1.0)
IMPACT_DEPTH = f64(2.0)  # in gaps: a shallower collision is only an error of linearisation
# Of a move. Impacts this close in time count as simultaneous, so a flat face has all its corners first.
SIMULTANEOUS_IMPACT = f64(1e-3)
# In force scales: the barrier's at a tenth of the gap. Under a greater load it stiffens, or it would be
# pressed to where CCD lets nothing pass.
LARGEST_BARRIER_FORCE = f64(1e3)
# The mollifier stops here and not at zero, since the contact's force is divided by its scale.
LEAST_MOLLIFIER = f64(1e-9)
# The squared sine below which the force between two edges fades out, as in IPC.
ALIGNED_EDGES = f64(1e-3)
# In distances: how far a cap's rim must dip for its lowest point to push in full. On a flatter cap that
# point would jump about the rim.
RIM_DIP = f64(0.3)
# In gaps: from this dip to twice it, the cap's hexagon fades out. Any later, and a cylinder would topple
# over a side of that.
HEXAGON_DIP = f64(0.3)
# In rad about a rim: how far a lever arm is moved, at most, to where a push has no torque about the axis.
MOST_RIM_SHIFT = f64(0.05)
# The sine within which a contact's normal is that of a face. It allows for the folds of a nearly flat face.
FACE_SINE = f64(3e-5)
# The sine by which an edge's push on the side of a round body may lean from that of a flush face, and still
# count. A rod that overhangs a table tilts by less before its far end lifts.
GHOST_SINE = f64(0.01)
# In gaps: how far an edge must stand above a face that a round body rolls on, to push in full.
GHOST_HEIGHT = f64(0.25)

# --- A contact's own gap. Lengths are in full gaps. ---

# Of a sharp contact, and the least of any. It is the finest clearance that is free of force.
LEAST_GAP = f64(0.01)
# How far beside a face a contact is wholly sharp; or, if nearer, the sine of the angle from its normal.
SHARP_OFFSET = f64(0.01)
SHARP_SINE = f64(0.5)
# What a step leaves of the gap of a sharp contact that bears load. The links of a taut chain hang in each
# other's creases, and would collide in every step if they were let drop.
SHARP_NARROWING = f64(0.9)
# Of the clearance that a body would have on each side if it were centred. The rest allows for its facets.
GAP_OF_CLEARANCE = f64(0.8)
# The squared length of a mean of normals below which they wedge a body. The gaps shrink in proportion, so
# that a ball or the end of a capsule is not held above a hole that it fits.
WEDGE = f64(0.3)
# In the search for opposing normals, a contact this much further off counts as turned away by a right angle.
FAR_OPPOSITE = f64(50.0)
MOST_PLAY_ITERATIONS = wp.constant(6)  # three normals enclose a peg, and the first ones may not be those
# In m^0.5/s: a gap grows at this times its root. That is half the speed of a fall through it on Earth, and
# just enough for a new contact to bear its body's weight in its first step.
GAP_GROWTH = f64(1.57)
# A soft body that a contact dents by more than this is squeezed, and keeps its whole gap. Its barriers alone
# cannot dent it so far, so one that would fit does not stay squeezed.
SQUEEZING_DENT = f64(1.0)

# --- Squeezed bodies. Their vertices snap over a ridge one after another, each by many gaps. ---

# After this many solves their loaded contacts stop following, and the next snap waits for the next step.
SQUEEZED_SOLVES = wp.constant(4)
SNAP_ERROR = f64(10.0)  # in tolerances: about a gap. After a longer Newton step the contacts are stale
SNAP_STEP_LENGTH = f64(0.3)  # a step that a tet cuts to less has not gone far enough to be worth a pass

# --- Restitution ---

# While more than this fraction of an impact's speed is left, too little has changed to show its mass.
UNSPENT_IMPACT = f64(0.75)
REBOUND_SHORTFALL = f64(1.005)  # a rebound whose speed falls short by this factor is followed by a second
# In that mass over the substep: how fast a rebound's force falls past its speed. Less would overshoot.
REBOUND_STIFFNESS = f64(100.0)

# --- The augmented Lagrangian ---

# Penalties, in units of a pair's effective stiffness. Higher ones save Newton iterations but cost CG ones.
NORMAL_PENALTY = f64(10.0)
FRICTION_PENALTY = f64(3.0)
# In a step's first solve, a loaded contact's penalty is at least this times its barrier's stiffness. A calm
# step has no other solve. Below 1, the force would lag by more than a step, and a tower would sway for ever.
RESTING_PENALTY = f64(10.0)
# A light body under a heavy one counts as this stiff, in units of its load over the gap.
LOAD_STIFFNESS = f64(0.1)
# And as this stiff in units of the inertia that it carries, or its force would lag and rock that mass.
CARRIED_STIFFNESS = f64(2.0)
# Any contact may be about to take this fraction of its island's load, so its penalty is ready for that.
LEAST_LOAD_FRACTION = f64(0.01)
# Friction's load follows at least this fraction of a change. It still ends a swing that would grow by half.
LEAST_LOAD_RELAXATION = f64(0.4)
# Of a contact's centripetal acceleration. With less of it along the normal, the lag of its arms fades. Under
# a body that spins flat it would be the ratio of two errors, and swing from 0 to 1 in every iteration.
# Only a solve whose tolerance is below the stick speed sees that swing, so no other has this rule.
LEAST_CURVING = f64(0.1)
# In gaps. A contact this far open drops its lagged normal force at once, or friction would act at a distance.
WIDE_OPEN = f64(1.5)
# Of effective stiffness times gap. A lagged normal force below this is zero, which switches friction off.
NEGLIGIBLE_NORMAL_FORCE = f64(1e-9)
# The scalar solve for the barrier in series with its penalty. The multiplier's update corrects what is left.
MOST_BARRIER_ITERATIONS = wp.constant(30)
BARRIER_TOLERANCE = f64(0.02)

# --- Newton's method ---

# Iterations between two passes. Early in a step the contacts still change, and more would be wasted.
FIRST_NEWTON_ITERATIONS = wp.constant(4)
MOST_NEWTON_ITERATIONS = wp.constant(12)
# Past this h^2 k / m, even a close solve sees only a body's strain. It then rotates in one iteration, and
# sheds the strain of that in the next. These iterations allow two such pairs.
NEARLY_RIGID_RATIO = f64(1e7)
STIFF_NEWTON_ITERATIONS = wp.constant(6)
# Of the tolerance, for the velocity of a free island's centre of mass. One iteration makes that exact.
MOMENTUM_TOLERANCE = f64(1e-4)
# The longest step in a solve that drags on, where full steps may go to and fro for ever.
DAMPED_STEP_LENGTH = f64(0.6)
# A proximal weight of this much damps those steps by itself.
DAMPING_PROXIMAL_WEIGHT = f64(0.1)
# In rad. One iteration adds no more to a body's rotation, since its lever arms are linearised.
LARGEST_NEWTON_ROTATION = f64(0.5)
# The ratio h^2 k / m past which a body's strain hides the error in its motion, so solves must be closer.
STIFF_RATIO = f64(1e3)
# Of its body's mean: the least mass that a vertex counts with in that ratio, which is about that of a box's
# corner. A few tiny tets would else pass a soft body off as stiff.
LEAST_VERTEX_MASS = f64(0.125)
# An island of this many particles gains from iterating on its unconverged bodies alone.
LARGE_ISLAND = wp.constant(48)
# After this many solves in a step, the first iteration of a large island only measures each body's error.
GLOBAL_SOLVES = wp.constant(2)
# Local iterations between two passes from then on. Each costs far less than a pass.
LOCAL_ITERATIONS = wp.constant(8)
# In tolerances: the error above which a body takes part in them. With more, forces would balance less well.
LOCAL_ERROR = f64(0.12)

# --- The line search ---

# The strong Wolfe curvature condition: a slope below this fraction of the first counts as level.
WOLFE_CURVATURE = f64(0.4)
# Bisection alone has narrowed the bracket 4,000-fold by then.
MOST_LINE_SEARCH_TRIALS = wp.constant(12)

# --- Conjugate gradients. Each is a factor by which the squared residual r.z must fall. ---

CG_REDUCTION = f64(1e-3)  # in a solve that may end the step
ROUGH_CG_REDUCTION = f64(1e-2)  # in one that another must follow, during the first `ROUGH_SOLVES`
ROUGH_ELASTIC_CG_REDUCTION = f64(3e-2)  # likewise where things deform, and products are most of the cost
ROUGH_SOLVES = wp.constant(4)
SMALL_ISLAND_CG_REDUCTION = f64(1e-6)  # in an island of few particles, where a close solve costs little more
SMALL_ISLAND = wp.constant(3)
CLOSE_CG_REDUCTION = f64(1e-10)  # the closest that is ever asked for
# In squared tolerances: how far the residual could move the bodies, were they free. A solve stops at the
# first, and does not begin below the second, which is rounding.
NEGLIGIBLE_RESIDUAL = f64(1e-4)
ZERO_RESIDUAL = f64(1e-16)
# Newton's method goes on from what a solve has reached by then, which may pass for a small step. A slender
# rubber beam needs thousands.
MOST_CG_ITERATIONS = wp.constant(20000)

# The ratio h^2 k / m from which a body's aggregates save more iterations than they cost.
COARSE_RATIO = f64(100.0)
LEAST_COARSE_PIVOT = f64(1e-13)  # of its diagonal entry. Vertices in a line, for one, have no spin about it

# --- Elasticity ---

# The volume ratio below which a barrier acts on a tet. The material alone would let it invert.
VOLUME_BARRIER_ONSET = f64(0.5)
# Within a substep, a tet keeps its Hessian until F has changed by this. More would cost iterations.
KEPT_HESSIAN_CHANGE = f64(0.04)
KEPT_HESSIAN_RATIO = f64(100.0)  # a tet's h^2 k / m, past which so much rotation would stiffen its body
# Nearer than this, two stretches count as equal, since a quotient of their differences would be all rounding.
EQUAL_STRETCHES = f64(1e-8)
# Half the difference of a triangle's squared stretches. Below it any principal axes will do, and normalising
# the computed ones could underflow.
LEAST_STRETCH_ANISOTROPY = f64(1e-100)
# One move leaves a tet at least this fraction of its volume, so that the barrier is met before it flattens.
KEPT_VOLUME = f64(0.3)
# The first guess is mended where it leaves a tet less than this of the volume that it should have. A tet is
# then at most 4 times as hard pressed by its barrier, which Newton's method undoes in two iterations.
GUESSED_VOLUME = f64(0.8)
# A sweep also evens out this much of such a tet's velocities. Pushes alone are passed to and fro.
GUESS_SMOOTHING = f64(0.1)
MOST_GUESS_SWEEPS = wp.constant(100)  # together they cost about two Newton iterations
# Of its volume at rest. A flatter tet may lose ever less, or a run of moves would wear its volume away.
NEARLY_FLAT = f64(0.01)
# The fraction of a shell's allowed strain over which the barrier of its strain limit acts.
STRAIN_BARRIER_ONSET = f64(0.5)
# As `KEPT_VOLUME` and `NEARLY_FLAT`, for the strain that a triangle has left before its limit.
KEPT_STRAIN_MARGIN = f64(0.4)
NEARLY_TAUT = f64(0.01)
# A move that would break either rule is shortened by this factor until it does not. After so many times,
# nothing of it is left in float64.
LIMIT_BACKTRACK = f64(0.7)
MOST_LIMIT_BACKTRACKS = wp.constant(100)
LEAST_MOVE_FRACTION = f64(1e-15)  # a shorter move is lost in the rounding of positions, so it counts as none
# A flattened affine body may still lose the rest of this fraction of its volume, or it could not move at all.
LEAST_CAGE_LOSS = f64(0.999)
# An element's stiffness against rotation is its stress over its stretch, which counts as at least this.
LEAST_STRETCH = f64(1e-3)
# In barrier widths. A triangle at its strain limit counts as this far from it, so that its stress is finite.
LEAST_STRAIN_MARGIN = f64(1e-6)
# The squared cosine of the largest tilt that `intended_tilting` takes out of a stretch.
LEAST_TILT_SQUARED_COSINE = f64(0.01)
# The square of a triangle's height over its edge, below which its normal is too uncertain to bend by.
SLIVER_SQUARED_HEIGHT = f64(1e-8)
# Of the yield stress: the error that may be left in an element that can yield, at convergence.
YIELD_TOLERANCE = f64(0.01)
# The return mapping ends this near the yield stress, which takes it about four iterations.
RETURN_ERROR = f64(1e-12)
MOST_RETURN_ITERATIONS = wp.constant(20)
# In rad a substep, of an affine body. Near 1, no straight move of its corners has its angular momentum.
LARGEST_AFFINE_ROTATION = f64(0.4)

# --- Rods ---

# The stretch below which a segment's strain is logarithmic. A linear one would let it collapse.
SEGMENT_BARRIER_ONSET = f64(0.5)
KEPT_SEGMENT_LENGTH = f64(0.3)  # as `KEPT_VOLUME`
REVERSED_SEGMENT = f64(1e-12)  # the squared sum of two directions that are opposite, but for rounding
# An indefinite Hessian is blended with a definite one by this weight, and then by so many times more. The
# first is enough for a motion that nothing resists, such as the spin of a straight wire in a bend.
LEAST_RELIEF = f64(1.0 / 64.0)
RELIEF_GROWTH = f64(8.0)
LEAST_BAND_PIVOT = f64(1e-14)  # of its diagonal entry: a smaller one is rounding
YIELD_ROUNDING = f64(1e-10)  # a fibre this near its yield surface is on it
FIBRE_RETURN_ITERATIONS = wp.constant(8)  # one is exact in pure tension or shear

# --- Rigid bodies and confinement ---

# The implicit midpoint rule converges in this many Newton iterations on pieces of at most that many rad.
MIDPOINT_ITERATIONS = wp.constant(8)
LARGEST_SPIN_PIECE = f64(0.5)
MOST_SPIN_PIECES = f64(1000.0)  # it bounds a thread's time; a faster body's wobble is slowed
STEADY_SPIN = f64(1e-28)  # the squared sine between spin and angular momentum that is only rounding
# The penalty that holds a body on its confinement, in units of all else that holds that body.
CONFINEMENT_PENALTY = f64(1e5)
# Of the distance that the tolerance allows. A held body this near stays held, or rounding would release it.
CONFINEMENT_SLACK = f64(1e-3)
LARGEST_EXPLICIT_PUSH = f64(0.5)  # of its radius, in a substep; a body would oscillate at 4
ON_CONFINEMENT = f64(1e-5)  # of its radius: a body this near lies on it, as one placed by typed digits does
CONFINEMENT_ITERATIONS = wp.constant(12)  # of a Newton's method that converges from below, quadratically

# --- Sleep ---

STILL_SPEED = f64(1e-6)  # of the tolerance: a speed that is only the solver's noise
ACCELERATING_STEPS = wp.constant(6)  # so many gains of speed in a row are seldom noise
# A body sleeps after this many steps at rest, and no sooner than a thing of its size takes to topple.
REST_STEPS = f64(10.0)
TOPPLING_TIME = f64(0.6)  # in s, over the root of its half size in m
# Steps between two chances to archive contacts, since each moves all contacts that are archived already.
ARCHIVE_PERIOD = wp.constant(8)

# --- Mechanisms: the free motion ---

# The squared change of the velocities, over their square, at which the iteration stops. The error that is
# left is smaller again by the step's rotation. Loops need the closer one, since their error opens them.
FREE_MOTION_TOLERANCE = f64(1e-9)
LOOP_FREE_MOTION_TOLERANCE = f64(1e-16)
NEGLIGIBLE_SQUARED_MOVE = f64(1e-24)  # in rad^2 or m^2, so that a mechanism at rest also converges
MOST_FREE_MOTION_ITERATIONS = wp.constant(30)  # beside two for each row, which may have to switch and return
# The fixed-point iteration converges by about the step's rotation in each round. Past this squared rotation
# in rad^2, or this ratio of two squared changes in a row, Newton's method is quicker.
FAST_SQUARED_ROTATION = f64(0.1)
SLOW_CONVERGENCE = f64(0.1)
DIVERGENT_GROWTH = f64(1e4)  # of the squared change in one iteration; less may be a passing overshoot
# In rad. An iteration turns no joint of a loop by more, or the loop could close whole turns away.
LARGEST_LOOP_ROTATION = f64(0.3)
LOOP_ROTATION_DECAY = f64(8.0)  # iterations after which that bound has halved, so that they cannot cycle
# Of the bound on a loop's geometric stiffness, which may be 30 times too high. Iterations measure how much.
LEAST_GEOMETRIC_SCALE = f64(0.01)
# In rad, or in sizes. An iteration that moves no more leaves a loop open by only its square.
SMALL_LOOP_MOVE = f64(1e-4)
# Of a link's own inertia. Geometric stiffness below this, times h^2 / 2, is stable when taken explicitly.
EXPLICIT_GEOMETRIC_STIFFNESS = f64(0.25)
# The squared change of the acceleration's effect, over the squared velocities. Below it, a substep's error in
# the energy is not worth the time to measure.
ENERGY_ONSET = f64(1e-7)
# Of the joints' kinetic energy. The rest of a greater error waits, since they are then nearly still.
LARGEST_ENERGY_CORRECTION = f64(0.2)
ENERGY_ROUNDING = f64(1e-13)  # of a mechanism's energy. Gradients ignore the correction of less motion
POWER_ITERATIONS = wp.constant(3)  # enough to tell whether a loop's geometric stiffness outweighs the inertia
LEAST_LOOP_LENGTH = f64(1e-6)  # in sizes, since a distance joint's geometric stiffness divides by its length
LARGEST_JOINT_SPEED = f64(1e30)  # in rad/s or m/s; the powers of a greater one would overflow
# In rad. The Jacobian of a rotation vector has a factor whose change below this is lost in rounding.
LEAST_HALF_ANGLE = f64(1e-4)

# --- Mechanisms: constraint rows ---

# Stiffnesses, in units of a coordinate's inertia over dt. The solve is direct, so they cost no iterations.
HARD_ROW_STIFFNESS = f64(1e9)  # of limits, locks, sticking friction and kinematic joints
LOOP_STIFFNESS = f64(1e8)  # less, since a loop's row couples freedoms, and rounding would swamp their inertia
LARGEST_DRIVE_STIFFNESS = f64(1e10)  # a user's greater gain would only add rounding errors
# For a drive with default gains, where resistance, which the build does not know, outweighs the inertia.
LEAST_DERIVED_DRIVE_STIFFNESS = f64(1e5)
LIMIT_OVER_DRIVE = f64(1e7)  # a limit is also this many times stiffer than a drive that may push against it
# Rounding does not allow that much through a loop constraint, so there the drive is made softer instead.
DRIVEN_LOOP_LIMIT_STIFFNESS = f64(1e11)
LARGEST_LOOP_DRIVE_STIFFNESS = f64(1e7)
# Twice the fraction of its effort with which a drive plans to stop. The rest is left for its load.
BRAKING_FACTOR = f64(0.8)
SHORTEST_ACTIVE_SET_STEP = f64(1e-12)  # not zero, which would mean that the island takes no step
SIMULTANEOUS_SWITCH = f64(1.000001)  # rows that switch within this factor of the step length do so together
# In rad, or in sizes. A joint no further past its limit is put back. From further, that would fling it.
LIMIT_SLACK = f64(1e-3)
# In sizes. A kinematic joint in a loop has the force to jump this far in a step, and yields if that jams.
KINEMATIC_JUMP = f64(100.0)
KINEMATIC_LAG = f64(1e-6)  # in sizes a step; a kinematic joint that lags by less has only met rounding

# --- Mechanisms: the coupled solve ---

JOINT_LIMIT_TOLERANCE = f64(1e-3)  # of the solver's, since limits and kinematic joints should look exact
LOOP_CLOSURE_TOLERANCE = f64(3e-8)  # in sizes, for the same reason
SAME_HOLD = f64(1e-12)  # relative. A target this near to what its servo holds has not been written since
OPEN_LOOP_ERROR = f64(1e-5)  # in sizes. A written state may open a loop by this much, as typed digits do
# In units of a freedom's inertia. A stiffer row counts as this when the residual is measured, or it would
# hide the force that is still unbalanced.
LARGEST_RESIDUAL_STIFFNESS = f64(1e3)

# --- Rounding, and the ends of small iterations ---

LARGEST_SQUARED_SPEED = f64(1e60)  # of a particle; the powers of a greater one would overflow
# Of a half angle. Below it, a short series is exact, and quicker than a sine.
SERIES_SQUARED_ANGLE = f64(0.01)
# Higham's iteration converges quadratically, so the error after this squared change is only rounding.
POLAR_TOLERANCE = f64(1e-14)
MOST_POLAR_ITERATIONS = wp.constant(30)
LEAST_DETERMINANT = f64(1e-100)  # it divides by that of a flattened element
MIDPOINT_TOLERANCE = f64(1e-14)  # the squared relative change of a spin; it too converges quadratically
AFFINE_ROTATION_ITERATIONS = wp.constant(24)  # of a fixed point, which is slow near `LARGEST_AFFINE_ROTATION`
CONFINEMENT_TOLERANCE = f64(1e-13)  # of the radius: what is left is rounding
# Relative errors by which a rigid body's and a vertex's resistance may give power before it is refused.
RIGID_RESISTANCE_ROUNDING = f64(1e-6)
VERTEX_RESISTANCE_ROUNDING = f64(1e-9)
# CCD tries a long advance only if that is this many times the sure one, since checking it costs more.
LEAST_CCD_LEAP = f64(4.0)
CCD_LEAP_BACKTRACK = f64(0.25)  # it shortens one that fails
LEAST_SPEED_GAIN = f64(1e-3)  # of the still speed; a smaller gain is rounding, and does not put off sleep
PERIOD_ROUNDING = f64(1e-12)  # in periods, so that a track restarts in the step that ends its period
FIELD_ALONG_AXIS = f64(1e-18)  # a squared sine; below it a rotating field's direction is only rounding
