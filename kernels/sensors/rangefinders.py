"""The distances that rangefinders read."""

import warp as wp

from mime_warp.kernels.base.algebra import ZERO, f64, vec3
from mime_warp.kernels.base.launching import LaunchRange, grid_stride
from mime_warp.kernels.base.warp_internals import OPTIONS
from mime_warp.kernels.sensors.mounts import Mount, is_due, sensor_pose
from mime_warp.kernels.sensors.rays import Hit, nearer_hit
from mime_warp.kernels.sensors.scenery import Scenery
from mime_warp.kernels.types.clock import Clock

wp.set_module_options(OPTIONS)


@wp.struct
class Rangefinders:
    # By copy and world
    mounts: wp.array[Mount]
    welds: wp.array[int]  # see `Piece`
    # By ray
    owners: wp.array[int]
    directions: wp.array[vec3]  # of unit length, in the sensor's axes
    ranges: wp.array[f64]  # m
    distances: wp.array[f64]  # m


@wp.kernel
def measure(
    launch: LaunchRange, clock: Clock, chosen: wp.array[int], scenery: Scenery, sensors: Rangefinders
) -> None:
    for ray in grid_stride(launch, wp.tid()):
        mount = sensors.mounts[sensors.owners[ray]]
        if not is_due(clock, chosen, mount.world):
            continue
        pose = sensor_pose(scenery.poses, mount)
        hit = Hit(sensors.ranges[ray], -1, 0, vec3())
        heading = wp.quat_rotate(pose.q, sensors.directions[ray])
        for index in range(scenery.pieces.shape[0]):
            # Most pieces are ruled out by their bounding spheres.
            toward = scenery.placed[mount.world, index].center - pose.p
            nearest = wp.clamp(wp.dot(toward, heading), ZERO, hit.distance) * heading
            if wp.length_sq(toward - nearest) <= scenery.placed[mount.world, index].squared_radius:
                weld = sensors.welds[sensors.owners[ray]]
                hit = nearer_hit(scenery, mount.world, index, pose.p, heading, weld, hit)
        sensors.distances[ray] = hit.distance
