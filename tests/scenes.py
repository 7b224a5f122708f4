"""Small scenes and independent checks that many tests share."""

import re
from pathlib import Path

import ipctk
import numpy as np
from scipy.spatial.transform import Rotation

import mime_warp as mw
from mime_warp import assets
from mime_warp.geometry.primitives import Torus
from mime_warp.model.bodies import SoftModel

G = 9.81
PANDA = "files/urdf/example-robot-data/robots/panda_description/urdf/panda.urdf"
UR5 = "files/urdf/example-robot-data/robots/ur_description/urdf/ur5_robot.urdf"
ANGLES, RATES, FRAMES = (
    f"apparatus.{name}" for name in ("joint_positions", "joint_velocities", "frame_poses")
)
NO_GRAVITY = {"gravity": (0, 0, 0)}


def box(*size, **rest):
    return {"type": "box", "size": size * 3 if len(size) == 1 else size, **rest}


def ball(radius, resolution=12):
    return {"type": "sphere", "radius": radius, "resolution": resolution}


def sheet(length, width, *cells):
    return {"type": "sheet", "size": (length, width), "cells": cells}


def line(length, segments):
    """The points of a rod along x."""
    return np.outer(np.linspace(0, length, segments + 1), (1, 0, 0))


def scene_of(nodes, **settings):
    scene = mw.Scene(**settings)
    for name, node in nodes.items():
        scene.add(name, node)
    return scene


def on_floor(settings=None, friction=0.5, **nodes):
    scene = scene_of({"floor": mw.HalfSpace(), **nodes}, **(settings or {}))
    scene.contact_tabular().default_model(friction)
    return scene


def bare(source, folder):
    """A copy of a URDF with no mimic, damping, friction or limit."""
    text = re.sub(r"<(mimic|dynamics)\b[^>]*/>", "", source.read_text().strip())
    text = re.sub(r"<limit\b[^>]*/>", '<limit lower="-99" upper="99" effort="0" velocity="0"/>', text)
    (folder / "bare.urdf").write_text(text)
    return folder / "bare.urdf"


def first(sim, node, port):
    """The value for the first copy in the first world."""
    return sim.read(node, port)[0, 0]


def volumes(points, tets):
    return np.linalg.det(points[..., tets[:, 1:], :] - points[..., tets[:, :1], :]) / 6.0


def within_torus(shape):
    """A torus's facets bulge into its hole. `thinned @ fit @ vertices` is a mesh that lies within it."""
    torus, points = shape.primitive, shape.surface.vertices
    arms = points - shape.pose[:3]
    circle = arms - np.outer(arms @ shape.axis, shape.axis)
    circle *= torus.major_radius / np.linalg.norm(circle, axis=1, keepdims=True)
    bulge = torus.major_radius * (1 - np.cos(np.pi / torus.resolution))
    thinned = points + (circle - arms) * bulge / torus.minor_radius
    ones = np.ones((len(points), 1))
    return np.hstack([thinned, ones]), np.linalg.pinv(np.hstack([points, ones]))


class IntersectionError(Exception):
    """Surfaces cross. It is no AssertionError, so a test that expects it lets no other failure pass."""


class Referee:
    """Steps a simulation, and holds every frame against ipctk, the half-spaces and the tets' volumes.

    Each item of `together` gives the beginnings of names of surfaces that may overlap one another.
    """

    def __init__(self, scene, together=(), **options):
        self.sim = scene.build(**options)
        surface = self.sim.surface()
        self._mesh = ipctk.CollisionMesh(surface.vertices, ipctk.edges(surface.triangles), surface.triangles)
        self._moving = np.zeros(len(surface.vertices), bool)
        models = [self.sim._engine.plan.models[name.split("[")[0]] for name in surface.owners]
        moves = [model.moves for model in models]
        self._moving[surface.triangles[np.array(moves)[surface.owner]]] = True
        # Fixed things may overlap each other.
        patches = np.where(self._moving, 1 + np.arange(len(self._moving)), 0)
        for number, names in enumerate(together):
            owners = [index for index, name in enumerate(surface.owners) if name.startswith(names)]
            patches[surface.triangles[np.isin(surface.owner, owners)]] = -1 - number
        self._mesh.can_collide = ipctk.make_vertex_patches_filter(patches.astype(np.int32))
        self._tori = [
            (np.unique(surface.triangles[surface.owner == index]), *within_torus(model.shape))
            for index, model in enumerate(models)
            if isinstance(getattr(model.shape, "primitive", None), Torus)
        ]
        self._planes = [node for node in scene.nodes.values() if isinstance(node, mw.HalfSpace)]
        self._up = np.eye(3)["xyz".index(scene._description.settings.up)]
        self._tets = {
            name: model.tets
            for name, model in self.sim._engine.plan.models.items()
            if isinstance(model, SoftModel)
        }
        self.judge()

    def judge(self):
        when = f"at t = {self.sim.time[0]:g}"
        vertices = self.sim.surface().vertices
        assert np.isfinite(vertices).all(), f"not finite {when}"
        for own, thinned, fit in self._tori:
            vertices[own] = thinned @ (fit @ vertices[own])
        for plane in self._planes:
            normal = self._up if plane.normal is None else plane.normal
            assert ((vertices[self._moving] - plane.position) @ normal > 0.0).all(), when
        for name, tets in self._tets.items():
            assert (volumes(self.sim.read(name, "mesh.positions"), tets) > 0.0).all(), when
        if ipctk.has_intersections(self._mesh, vertices):
            raise IntersectionError(when)

    def step(self, steps, converged=True):
        for _ in range(steps):
            self.sim.step()
            self.judge()
        assert not (converged and self.sim.report()["unconverged_steps"])
        return self.sim


def rod_scene():
    """Rings fall on a tapered wire that a motor twists until it yields, in a fluid and a field."""
    angles = np.linspace(0, 2 * np.pi, 9)[:-1]
    ring = 0.02 * np.column_stack([np.cos(angles), np.sin(angles), 0 * angles])
    pins = [{"vertices": [0, 1], "mount": "motor.rotor"}, {"vertices": [7, 8]}]
    metal = {"young": 1e10, "yield_stress": 2e7, "hardening": 1e8, "radius": np.linspace(2e-3, 1e-3, 9)}
    places = [(0.03, 0.005, 0.008), (0.06, -0.004, 0.014)]
    return on_floor(
        {"dt": 5e-3},
        motor=mw.Motor(axis=(1, 0, 0), inertia=1e-5, speed=30, position=(0, 0, 0.004)),
        wire=mw.Rod(points=line(0.1, 8), position=(0, 0, 0.004), pins=pins, **metal),
        rings=mw.Rod(points=ring, closed=True, twist=2, young=1e7, position=places, velocity=(0, 0, -0.5)),
        field=mw.UniformField(flux_density=(0, 0, 0.01)),
        law=mw.Magnetization(on="rings", magnetization=(1e4, 0, 0), field="field"),
        drag=mw.Drag(on="rings", viscosity=0.01, fluid_density=500),
    )


def mixed_scene():
    """Every kind, all touching within a few steps."""
    return on_floor(
        ramp=mw.Static(
            shape=box(0.3, 0.3, 0.02), position=(0, 0, 0.02), orientation=(1, 0.05, 0, 0), color=(0, 0, 1)
        ),
        dice=mw.RigidInertial(
            shape=box(0.04),
            position=(-0.08, -0.08, 0.09),
            grid={"count": (3, 3, 2), "spacing": (0.08, 0.08, 0.08)},
            orientation="random",
            velocity=(0, 0, -1),
        ),
        brick=mw.RigidInertial(
            shape=box(0.1, 0.05, 0.03), center_of_mass=(0.01, 0, 0), position=(0.3, 0, 0.015)
        ),
        jelly=mw.SoftBody(
            shape=box(0.06, cells=(2, 2, 2)), position=[(0, 0, 0.25), (0.02, 0, 0.33)], velocity=(0, 0, -1.5)
        ),
        push=mw.Wrench(on="brick", force={"times": [0, 0.1], "values": [(0, 0, 0), (-2, 0, 0)]}),
    )


def state_of(sim):
    """All the numbers of a `mixed_scene`, a row for each world."""
    ports = {"dice": "body.pose", "brick": "body.twist", "jelly": "mesh.positions", "ramp": "contact.wrench"}
    return np.hstack([sim.read(node, port).reshape(len(sim.time), -1) for node, port in ports.items()])


def everything(sim):
    """The clock, and all ports, commands and states: a row for each world."""
    rows = (sim._engine.stepper.read(*key) for key in sim._engine.start)
    return np.hstack([sim.time[:, None], *(each.reshape(len(each), each[0].size) for each in rows)])


def staggered(scene, lead, steps):
    """`everything` of two worlds in contact on the CPU, of which the first is `lead` steps ahead."""
    sim = scene.build("cpu", worlds=2)
    sim.step(lead)
    sim.reset(worlds=[1])
    sim.step(steps)
    assert sim.report()["max_contacts"] > 5
    return everything(sim)


def codes(error):
    return [refusal.code for refusal in getattr(error, "value", error).refusals]


def magnetic_scene():
    """Every field and law, on bodies that touch one another and their wall."""
    grid = {"count": (2, 2, 2), "spacing": (0.003,) * 3}
    tube = {"type": "tube", "radius": 0.005, "axis": (0, 1, 0)}
    nodes = {
        "beads": mw.RigidInertial(shape=ball(1e-3, 8), density=3000, grid=grid, orientation="random"),
        "source": mw.RigidInertial(shape=ball(1e-3, 8), position=(0, -0.004, 0), collide=False),
        "coils": mw.UniformRotating(magnitude=1e-3, frequency={"times": [0, 0.1], "values": [5, 20]}),
        "dipoles": mw.PointDipole(mount="beads", moment=(1e-4, 0, 0)),
        "dipole": mw.PointDipole(mount="source", moment=(0, 1e-5, 0)),
        "magnets": mw.PermanentMagnet(on="beads", moment=(1e-4, 0, 0), field=["coils", "dipoles", "dipole"]),
        "lift": mw.Buoyancy(on="beads"),
        "oil": mw.Drag(on="beads", viscosity=0.1, flow=(0, 0, -0.2)),
        "glue": mw.Drag(on="source", resistance=np.diag([1, 2, 3, 1e-6, 2e-6, 3e-6])),
        "wall": mw.Confinement(on="beads", surface=tube, rule="reflect", restitution=0.5),
    }
    return scene_of(nodes, dt=5e-4)


def history(sim, steps, *ports):
    """For each (node, port), its value in the first world after each step."""
    rows = []
    for _ in range(steps):
        sim.step()
        rows.append([first(sim, *port) for port in ports])
    return [np.array(column) for column in zip(*rows, strict=True)]


def axes_of(pose):
    return Rotation.from_quat(pose[..., 3:], scalar_first=True).as_matrix()


def refusal_of(nodes, **settings):
    [refusal] = scene_of(nodes, **settings).check()
    return refusal


def pendulum_urdf(folder, joint='<limit lower="-3" upper="3" effort="0" velocity="0"/>', type="revolute"):
    """A 2 kg bob, with 0.01 kg m^2 of its own, 0.5 m along x from a joint about or along y."""
    path = folder / "pendulum.urdf"
    path.write_text(f"""<robot name="pendulum"><link name="stand"/>
    <link name="bob"><inertial><origin xyz="0.5 0 0"/><mass value="2"/>
    <inertia ixx="0.01" iyy="0.01" izz="0.01" ixy="0" ixz="0" iyz="0"/></inertial></link>
    <joint name="pivot" type="{type}"><parent link="stand"/><child link="bob"/>
    <axis xyz="0 1 0"/>{joint}</joint>
    </robot>""")
    return path


def robot_scene():
    """Every piece of a mechanism, touching things within a few steps."""
    grips = [{"box": [(-1, -1, 0.149), (1, 1, 1)], "mount": "gantry.carriage"}]
    return on_floor(
        robot=mw.Arm(
            urdf=Path(assets.__file__).parent / "scara.urdf", joint_positions={"grip": 0.022, "lift": -0.07}
        ),
        servos=mw.Drive(joint="robot", target=[0.2, 0, -0.1, 0.3, 0], effort=[5, 5, 20, 1, 4]),
        die=mw.RigidInertial(shape=box(0.04), position=(0.3, 0, 0.02)),
        gantry=mw.LabxGantry(travel=(0, 0, -1), displacement={"times": [0, 0.1], "values": [0, 0.06]}),
        jelly=mw.SoftBody(shape=box(0.05, 0.05, 0.1, cells=(1, 1, 2)), position=(-0.3, 0, 0.1), pins=grips),
        cart=mw.RigidInertial(shape=box(0.1), position=[(0, 0.3, 0.05), (0.2, 0.3, 0.08)]),
        tow=mw.Joint(
            type="distance", a={"node": "cart", "copy": 0}, b={"node": "cart", "copy": 1}, anchor_b=(0, 0, 0)
        ),
        motor=mw.Motor(mount={"node": "cart", "copy": 0}, position=(0, 0, 0.06), speed=90),
        blade=mw.Part(mount="motor.rotor", shape=box(0.1, 0.01, 0.01), density=1000),
        hold=mw.RigSimActuator(joint="motor", effort=1e-3),
    )


def matter_scene():
    """A shell, an affine body and a soft body, magnetised and wet, touching within a few steps."""
    wet = {
        f"{name} {law}": kind(on=name, **settings)
        for name in ("cloth", "jelly")
        for law, kind, settings in (
            ("drag", mw.Drag, {"viscosity": 0.1}),
            ("lift", mw.Buoyancy, {"fluid_density": 100}),
            ("magnet", mw.Magnetization, {"magnetization": (1e4, 0, 0), "field": "source"}),
        )
    }
    return on_floor(
        block=mw.AffineBody(shape=box(0.04), position=(0, 0, 0.021), angular_velocity=(0, 0, 5)),
        jelly=mw.SoftBody(shape=box(0.04, cells=(1, 1, 1)), position=(0.045, 0, 0.021)),
        cloth=mw.Shell(shape=sheet(0.12, 0.1, 6, 5), position=(0.02, 0, 0.05), young=1e4, strain_limit=1.05),
        source=mw.PointDipole(position=(0, 0, -0.1), moment=(0, 0, 5)),
        **wet,
    )
