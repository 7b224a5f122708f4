"""Seeded scenes of every kind, with their mechanical energy worked out apart from the solver."""

from pathlib import Path

import numpy as np
import pinocchio
from scenes import ANGLES, RATES, G, axes_of, ball, box, first, sheet

import mime_warp as mw
from mime_warp import assets

SCARA = Path(assets.__file__).parent / "scara.urdf"
STEPS = 30


class RandomScene:
    """Things start in cells of their own, and are thrown toward the middle.

    `energies` holds a function of the simulation for each store of energy but strain and the barrier, which
    start empty. So their sum cannot rise above its start, unless the scene `is_driven`. If it `is_free`,
    nothing is fixed, and `momenta` holds a function for each part of its momentum.
    """

    def __init__(self, seed, with_rods=False):
        self.random = random = np.random.default_rng(seed)
        self.is_free = random.random() < 0.25
        self.has_arm = random.random() < 0.15 and not self.is_free
        self.size = 0.08 if self.has_arm else 10 ** random.uniform(-3, 0.5)  # m: no thing is wider than twice
        self.speed = np.sqrt(G * self.size)
        self.dt = self.size / self.speed * 10 ** random.uniform(-1.5, -0.6)
        self.gravity = G * (random.random() < 0.7)
        self.friction = random.choice([0, random.uniform(0, 1), 1], p=[0.3, 0.6, 0.1])
        self.is_driven = random.random() < 0.3
        self.restitution = random.choice([0, random.uniform(0, 1)], p=[0.8, 0.2])
        self.nodes = {} if self.is_free else {"floor": mw.HalfSpace()}
        self.energies, self.momenta, self.together = [], [], []
        self.mass = 0.0
        makers = [self.rigid, self.rigid, self.affine, self.soft, self.shell, self.linkage, self.snake]
        if not self.is_free:
            makers += [self.static, self.magnet, self.wet, self.confined, self.motor]
            makers += [self.ram, self.magnetised] * self.is_driven
        cells = random.permutation(np.indices((2, 2, 2)).reshape(3, -1).T)[: random.integers(3, 7)]
        for index, cell in enumerate(cells):
            place = self.size * (2.2 * cell + (-1.1, -1.1, 1.1) + random.uniform(-0.05, 0.05, 3))
            maker = makers[random.integers(len(makers) if index else 7)]
            maker(f"{maker.__name__} {index}", place)
        if self.has_arm:
            self.arm()
        if with_rods:  # they are drawn last, so the rest of a seed's scene is the same without them
            free = [cell for cell in np.ndindex(2, 2, 2) if not (cells == cell).all(axis=1).any()]
            for index, cell in enumerate(random.permutation(free)[:2]):
                self.rod(f"rod {index}", self.size * (2.2 * cell + (-1.1, -1.1, 1.1)))

    def scene(self):
        scene = mw.Scene(dt=self.dt, gravity=(0, 0, -self.gravity))
        scene.contact_tabular().default_model(self.friction, restitution=self.restitution)
        for name, node in self.nodes.items():
            scene.add(name, node)
        return scene

    def energy(self, sim):
        """In J, by store."""
        return np.array([each(sim) for each in self.energies])

    def momentum(self, sim):
        """(parts, 6), as seen from a frame that falls freely, and about its origin."""
        time = sim.time[0]
        fall = np.array([0, 0, -self.gravity * time])
        parts = []
        for masses, places, velocities, spin in (each(sim) for each in self.momenta):
            momenta = np.reshape(masses, (-1, 1)) * (velocities - fall)
            parts.append(
                [*momenta.sum(axis=0), *np.cross(places - fall * time / 2, momenta).sum(axis=0) + spin]
            )
        return np.array(parts)

    def solid(self, deforms=False):
        """What deforms is meshed coarsely. Most of the rest are exactly round."""
        size, random = self.size, self.random
        shapes = [
            box(*size * random.uniform(0.1, 1.1, 3), cells=(2, 2, 1)),
            ball(size * random.uniform(0.3, 0.9), 6),
            {"type": "torus", "major_radius": 0.7 * size, "minor_radius": 0.2 * size, "resolution": 5},
            {"type": "capsule", "radius": 0.2 * size, "height": 1.8 * size, "resolution": 5},
            {"type": "cylinder", "radius": 0.7 * size, "height": 0.4 * size, "resolution": 7},
        ]
        shape = shapes[random.integers(len(shapes))]
        if not deforms and random.random() < 0.8:
            shape.pop("resolution", None)
        return shape

    def thrown(self, place, spins=True):
        random, middle = self.random, np.array([0, 0, self.size])
        heading = (middle - place) / np.linalg.norm(middle - place) + 0.2 * random.normal(size=3)
        start = {"position": place, "velocity": self.speed * 10 ** random.uniform(-0.3, 0.7) * heading}
        if random.random() < 0.7:  # the others meet face to face and edge to edge
            start["orientation"] = random.normal(size=4)
        if spins and "orientation" in start:
            start["angular_velocity"] = self.speed / self.size * random.normal(size=3)
        return start

    def density(self):
        return 10 ** self.random.uniform(2, 4)

    def count_rigid(self, name, mass, moments):
        def energy(sim):
            pose, twist = first(sim, name, "body.pose"), first(sim, name, "body.twist")
            spin = twist[3:] @ axes_of(pose)
            return mass * (twist[:3] @ twist[:3] / 2 + self.gravity * pose[2]) + moments @ spin**2 / 2

        def momentum(sim):
            pose, twist = first(sim, name, "body.pose"), first(sim, name, "body.twist")
            return mass, pose[:3], twist[:3], axes_of(pose) @ (moments * (twist[3:] @ axes_of(pose)))

        self.mass += mass
        self.energies.append(energy)
        self.momenta.append(momentum)

    def rigid(self, name, place, shape=None, start=None):
        mass = self.density() * self.size**3
        moments = mass * self.size**2 * self.random.uniform(0.1, 0.2, 3)
        start = start or self.thrown(place)
        self.nodes[name] = mw.RigidInertial(shape=shape or self.solid(), mass=mass, inertia=moments, **start)
        self.count_rigid(name, mass, moments)
        return mass

    def affine(self, name, place):
        sides, density = self.size * self.random.uniform(0.2, 1.1, 3), self.density()
        stiffness = density * G * self.size * 10 ** self.random.uniform(3, 6)
        self.nodes[name] = mw.AffineBody(
            shape=box(*sides), density=density, stiffness=stiffness, **self.thrown(place)
        )
        mass = density * sides.prod()
        self.count_rigid(name, mass, mass * (sides @ sides - sides**2) / 12)

    def deformable(self, name, place, kind, stiffer=1, **settings):
        density, random = self.density(), self.random
        young = stiffer * density * G * self.size * 10 ** random.uniform(1, 4.5)
        start = self.thrown(place, spins=False)
        if random.random() < 0.2 and not self.is_free:
            start |= {"pins": [{"vertices": [0]}], "velocity": (0, 0, 0)}
        self.nodes[name] = kind(
            density=density, young=young, poisson=random.uniform(0, 0.45), **start, **settings
        )

        def energy(sim):
            heights, velocities = (
                first(sim, name, "mesh.positions")[:, 2],
                first(sim, name, "mesh.velocities"),
            )
            return sim._engine.plan.models[name].masses @ (
                np.vecdot(velocities, velocities) / 2 + self.gravity * heights
            )

        def momentum(sim):
            state = (first(sim, name, port) for port in ("mesh.positions", "mesh.velocities"))
            return sim._engine.plan.models[name].masses, *state, 0

        self.momenta.append(momentum)
        self.mass += density * self.size**2 * settings.get("thickness", self.size)
        self.energies.append(energy)
        return density

    def soft(self, name, place):
        return self.deformable(name, place, mw.SoftBody, shape=self.solid(deforms=True))

    def shell(self, name, place):
        shape = (
            sheet(1.3 * self.size, 1.3 * self.size, 4, 4) if self.random.random() < 0.7 else self.solid(True)
        )
        limit = {"strain_limit": 1.1} if self.random.random() < 0.3 else {}
        thickness = self.size * 10 ** self.random.uniform(-2.5, -1.5)
        return self.deformable(name, place, mw.Shell, shape=shape, thickness=thickness, **limit)

    def rod(self, name, place):
        """An arc, a coil or a ring; even or tapered; and some of them yield."""
        random = self.random
        closed, count = random.random() < 0.3, random.integers(8, 20)
        turns = 1 if closed else random.uniform(0.1, 1.5)
        angles = 2 * np.pi * turns * np.arange(count) / count
        rise = 0 * angles if closed else np.linspace(-0.5, 0.5, count)
        points = 0.7 * self.size * np.column_stack([np.cos(angles), np.sin(angles), rise])
        radius = self.size * 10 ** random.uniform(-2.3, -1.3) * np.linspace(1, random.choice([1, 0.5]), count)
        settings = {"points": points, "radius": radius, "closed": closed}
        density = self.deformable(name, place, mw.Rod, stiffer=100, **settings)
        if random.random() < 0.3:
            young = self.nodes[name].young
            self.nodes[name] = mw.Rod(
                **self.nodes[name].given(), yield_stress=3e-3 * young, hardening=0.01 * young
            )
        return density

    def static(self, name, place):
        shape = sheet(1.3 * self.size, self.size, 2, 2) if self.random.random() < 0.3 else self.solid()
        self.nodes[name] = mw.Static(shape=shape, position=place, orientation=self.random.normal(size=4))

    def linkage(self, name, place):
        step, velocity = np.array([0.45 * self.size, 0, 0]), self.thrown(place)["velocity"]
        for end, side in (("a", -1), ("b", 1)):
            start = {"position": place + side * step, "velocity": velocity}
            self.rigid(f"{name} {end}", None, box(*self.size * np.array([0.7, 0.4, 0.3])), start)
        type = self.random.choice(["fixed", "hinge", "slider", "ball", "distance"])
        anchors = {"anchor_a": (0, 0, 0), "anchor_b": (0, 0, 0)} if type == "distance" else {"anchor_a": step}
        axis = {"axis": self.random.normal(size=3)} if type in ("hinge", "slider") else {}
        self.nodes[f"{name} joint"] = mw.Joint(type=type, a=f"{name} a", b=f"{name} b", **anchors, **axis)
        self.together.append((f"{name} ",))
        if self.is_driven and type == "hinge":
            rate = self.speed / self.size
            self.nodes[f"{name} drive"] = mw.Drive(joint=f"{name} joint", mode="velocity", target=rate)

    def snake(self, name, place):
        """A floating mechanism of three round links, whose ends may strike each other."""
        size, random = self.size, self.random
        step, velocity = np.array([0.65 * size, 0, 0]), self.thrown(place)["velocity"]
        shapes = [
            {"type": "sphere", "radius": 0.25 * size},
            {"type": "capsule", "radius": 0.15 * size, "height": 0.6 * size},
            {"type": "cylinder", "radius": 0.22 * size, "height": 0.3 * size},
        ]
        for k, shape in enumerate(random.permutation(shapes)):
            start = {"position": place + (k - 1) * step, "velocity": velocity}
            self.rigid(f"{name} link {k}", None, shape, start)
        rate = self.speed / size
        for k in range(2):
            type = random.choice(["hinge", "ball"])
            axis = (
                {"axis": random.normal(size=3), "velocity": rate * random.normal()} if type == "hinge" else {}
            )
            ends = {"a": f"{name} link {k + 1}", "b": f"{name} link {k}", "anchor_a": -step / 2}
            self.nodes[f"{name} joint {k}"] = mw.Joint(type=type, **ends, **axis)
            if self.is_driven and type == "hinge":
                self.nodes[f"{name} drive {k}"] = mw.Drive(joint=f"{name} joint {k}", target=random.normal())
        self.together += [(f"{name} link",)]

    def magnet(self, name, place):
        moment = self.rigid(name, place) * G * self.size * self.random.normal(size=3) / 0.01
        frequency = self.is_driven * 0.2 * self.speed / self.size
        self.nodes[f"{name} field"] = mw.UniformRotating(magnitude=0.01, frequency=frequency)
        self.nodes[f"{name} law"] = mw.PermanentMagnet(on=name, moment=moment, field=f"{name} field")
        aligned = np.linalg.norm(
            moment
        )  # its energy counts from the least, as a weight's does from the floor
        self.energies.append(
            lambda sim: 0.01 * (aligned - (axes_of(first(sim, name, "body.pose")) @ moment)[0])
        )

    def wet(self, name, place):
        radius, volume = 0.6 * self.size, 4 / 3 * np.pi * (0.6 * self.size) ** 3
        density = self.rigid(name, place, ball(radius, 6)) / volume * self.random.uniform(0.1, 1.5)
        viscosity = density * self.speed * self.size * 10 ** self.random.uniform(-2, 2)
        self.nodes[f"{name} drag"] = mw.Drag(on=name, viscosity=viscosity)
        self.nodes[f"{name} lift"] = mw.Buoyancy(on=name, fluid_density=density)
        self.energies.append(lambda sim: -density * volume * self.gravity * first(sim, name, "body.pose")[2])
        # The fluid that it carries along: half of what it displaces.
        self.energies.append(
            lambda sim: density * volume / 4 * np.sum(first(sim, name, "body.twist")[:3] ** 2)
        )

    def confined(self, name, place):
        self.rigid(name, place)
        surface = {"type": "sphere", "position": place, "radius": self.size * self.random.uniform(0.2, 2)}
        self.nodes[f"{name} wall"] = mw.Confinement(on=name, surface=surface)

    def motor(self, name, place):
        mass, speed = self.density() * self.size**3, 2 * self.speed / self.size * self.random.normal()
        inertia = 0.2 * mass * self.size**2
        self.nodes[name] = mw.Motor(position=place, mass=mass, inertia=inertia, speed=speed)
        self.nodes[f"{name} blade"] = mw.Part(mount=f"{name}.rotor", shape=self.solid())
        self.mass += mass
        self.energies.append(lambda sim: inertia * first(sim, name, RATES)[0] ** 2 / 2)

    def ram(self, name, place):
        track = {"times": [0, STEPS * self.dt], "values": [0, self.size]}
        travel = (-place[0], -place[1], 0)
        self.nodes[name] = mw.LabxGantry(position=place, travel=travel, displacement=track)
        self.nodes[f"{name} head"] = mw.Part(mount=f"{name}.carriage", shape=self.solid())
        self.together.append(("ram", "static"))

    def magnetised(self, name, place):
        density = (self.soft if self.random.random() < 0.5 else self.shell)(name, place)
        self.nodes[f"{name} field"] = mw.UniformRotating(
            magnitude=0.01, frequency=0.2 * self.speed / self.size
        )
        strength = density * G * self.size * self.random.normal(size=3) / 0.01
        self.nodes[f"{name} law"] = mw.Magnetization(on=name, magnetization=strength, field=f"{name} field")

    def arm(self):
        """It stands clear of the cells, and swings through them."""
        model = pinocchio.buildModelFromUrdf(str(SCARA))
        model.gravity.linear, data = np.array([0, 0, -self.gravity]), model.createData()
        self.nodes["arm"] = mw.Arm(
            urdf=SCARA,
            position=(-0.37, 0, 0),
            joint_positions={"shoulder": -1.7},
            joint_velocities={"shoulder": self.random.uniform(3, 8), "elbow": self.random.uniform(0, 5)},
        )
        self.together.append(("arm",))

        def energy(sim):
            order = [sim.names("arm").joints.index(joint) for joint in model.names[1:]]
            place = pinocchio.integrate(model, pinocchio.neutral(model), first(sim, "arm", ANGLES)[order])
            return pinocchio.computeMechanicalEnergy(model, data, place, first(sim, "arm", RATES)[order])

        self.mass += pinocchio.computeTotalMass(model)
        self.energies.append(energy)
