"""Times a camera in each of 64 worlds with a Go2, beside MuJoCo Warp's renderer, on one thread each."""

import mujoco
import mujoco_warp
import numpy as np
import warp as wp
from results import Row, timed
from robots import ROBOTS, follow, peer_model, scene_of
from scipy.spatial.transform import Rotation

import mime_warp as mw

ROBOT, WORLDS, SIDE, FOV, TURNS = ROBOTS["Go2"], 64, 64, np.radians(45), 5
ROOT = "base"
# From the camera's place to the point that it looks at, and its mount.
VIEWS = {
    "from outside": ((0.7, -0.6, 0.6), (0, 0, 0.2), None),
    "from its head": ((0.36, 0, -0.05), (0.1, 0, -0.4), f"robot.{ROOT}"),
}


def looking(eye, target):
    back = np.subtract(eye, target) / np.linalg.norm(np.subtract(eye, target))
    right = np.cross((0, 0, 1), back) / np.hypot(*back[:2])
    return Rotation.from_matrix(np.column_stack([right, np.cross(back, right), back])).as_quat(
        scalar_first=True
    )


def peer_scene(tree, view):
    """Each link is a mocap body with the same visual meshes, since MuJoCo reads no COLLADA."""
    spec, (eye, target, mount) = mujoco.MjSpec(), view
    spec.worldbody.add_geom(type=mujoco.mjtGeom.mjGEOM_PLANE, size=(0, 0, 1))
    bodies = {frame.name: spec.worldbody.add_body(mocap=True) for frame in tree.frames}
    for name, meshes in tree.visuals.items():
        firsts = np.cumsum([0, *(len(mesh.vertices) for mesh in meshes)])
        spec.add_mesh(
            name=name,
            uservert=np.concatenate([mesh.vertices for mesh in meshes]).ravel(),
            userface=np.concatenate([mesh.triangles + firsts[k] for k, mesh in enumerate(meshes)]).ravel(),
        )
        bodies[name].add_geom(type=mujoco.mjtGeom.mjGEOM_MESH, meshname=name, contype=0, conaffinity=0)
    carrier = bodies[ROOT] if mount else spec.worldbody
    carrier.add_camera(pos=eye, quat=looking(eye, target), fovy=np.degrees(FOV))
    return spec.compile()


def peer_renderer(host_model, poses):
    """A function that renders depth alone, with the links at `poses` (worlds, links, 7); and its images."""
    model, data = mujoco_warp.put_model(host_model), mujoco_warp.make_data(host_model, nworld=WORLDS)
    data.mocap_pos.assign(poses[..., :3].astype(np.float32))
    data.mocap_quat.assign(poses[..., 3:].astype(np.float32))
    for stage in (mujoco_warp.kinematics, mujoco_warp.com_pos, mujoco_warp.camlight):
        stage(model, data)
    context = mujoco_warp.create_render_context(
        host_model, WORLDS, (SIDE, SIDE), render_rgb=False, render_depth=True, render_seg=False
    )

    def render():
        mujoco_warp.refit_bvh(model, data, context)
        mujoco_warp.render(model, data, context)

    return render, context.depth_data


def rows(clock=timed):
    _, joints = peer_model(ROBOT)
    scene = scene_of(ROBOT, joints)
    for name, (eye, target, mount) in VIEWS.items():
        lens = {"resolution": (SIDE, SIDE), "fov": FOV}
        scene.add(name, mw.Camera(mount=mount, position=eye, orientation=looking(eye, target), **lens))
    sim = scene.build("cpu", WORLDS, threads=1)
    spread = ROBOT.spread * np.random.default_rng(0).uniform(-1, 1, (3, WORLDS, len(joints)))
    follow(sim, ROBOT.angles(joints) + spread)
    poses, result = sim.read("robot", "apparatus.frame_poses")[:, 0], []
    for name, view in VIEWS.items():
        with wp.ScopedDevice("cpu"):
            render, depths = peer_renderer(peer_scene(sim._engine.plan.nodes["robot"].tree, view), poses)
            render()  # which loads the kernels
            ours = sim.render(name)
            turns = [(clock(sim.render, name), clock(render)) for _ in range(TURNS)]
        theirs = depths.numpy().reshape(ours["depth"].shape)
        alike = np.mean(np.isclose(np.where(theirs > 0, theirs, np.inf), ours["depth"], 1e-4))
        if alike < 0.98:
            raise RuntimeError(f"Only {alike:.0%} of the depths agree.")
        remarks = (
            f"ours has colour and segmentation too; {np.mean(ours['segmentation'] >= 0):.0%} of the pixels "
            f"show the robot, and {alike:.1%} of the depths agree"
        )
        work = f"{SIDE} x {SIDE} depth of {WORLDS} Go2 worlds, {name}"
        result.append(Row(work, "MuJoCo Warp", *np.median(turns, axis=0), least=1, remarks=remarks))
    return result
