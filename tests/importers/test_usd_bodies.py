"""A stage's bodies: their shapes, places and masses, against closed forms and USD's own utilities."""

import math

import numpy as np
import pytest
from pxr import Gf, Usd, UsdGeom, UsdPhysics
from scenes import history
from scipy.spatial.transform import Rotation
from stages import BODY, COLLIDER, SI, SOLID, WEIGHTLESS, cube, joint, load, mesh, notes, physics, prim, write

import mime_warp as mw
from mime_warp.geometry.poses import place, rotations

LAG = 1  # steps: a track is read at the start of each
OUTLINE = [(2, 0), (2, 1), (1, 1), (1, 2), (0, 2), (0, 0)]  # an L, whose first corner cannot see all others
L_POINTS = [(x, y, z) for z in (0, 1) for x, y in OUTLINE]
L_FACES = [
    [5, 4, 3, 2, 1, 0],
    [6, 7, 8, 9, 10, 11],
    *([k, (k + 1) % 6, (k + 1) % 6 + 6, k + 6] for k in range(6)),
]


def weighed(scene, name):
    """The mass, and the centre and inertia in the world."""
    model = scene._description.plan().nodes[name].model
    axes = rotations(model.poses)[0]
    return model.masses[0], model.poses[0, :3], axes @ model.inertia @ axes.T


def surface(scene, name):
    model = scene._description.plan().nodes[name].model
    return mw.TriMesh(place(model.surface.vertices, model.poses)[0], model.surface.triangles, orient=1)


def material(name, *lines, **values):
    return prim("Material", name, "Material", physics(**values), *lines)


@pytest.mark.parametrize("axis", "XYZ")
@pytest.mark.parametrize(
    ("kind", "radii", "volume", "center", "axial", "length"),
    [
        ("Cylinder", "radius = 1", 3 * math.pi, 0, 1.5 * math.pi, 3),
        ("Capsule", "radius = 1", 13 / 3 * math.pi, 0, (1.5 + 8 / 15) * math.pi, 5),
        ("Cone", "radius = 1", math.pi, -0.75, 0.3 * math.pi, 3),
        ("Cylinder_1", "radiusTop = 1\ndouble radiusBottom = 0", math.pi, 0.75, 0.3 * math.pi, 3),
    ],
)
def test_round_shapes_weigh_as_the_exact_ones(tmp_path, axis, kind, radii, volume, center, axial, length):
    sizes = f'double {radii}\ndouble height = 3\nuniform token axis = "{axis}"'
    scene = load(tmp_path, prim(kind, "it", SOLID, sizes))
    mass, middle, inertia = weighed(scene, "it")
    along = np.eye(3)["XYZ".index(axis)]
    assert (mass, along @ inertia @ along) == pytest.approx((1000 * volume, 1000 * axial))
    assert middle == pytest.approx(center * along)
    assert np.ptp(surface(scene, "it").vertices, axis=0) == pytest.approx(2 + (length - 2) * along)


@pytest.mark.parametrize("seed", range(6))
def test_a_box_under_any_transforms_is_where_usd_draws_it(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def anywhere():
        scale = rng.uniform(0.5, 2, 3) * rng.choice([-1, 1], 3)
        return {"at": rng.normal(size=3), "turn": rng.uniform(-180, 180, 3), "scale": scale}

    body = prim("Xform", "body", BODY, cube("box", COLLIDER, size=2, **anywhere()), **anywhere())
    path = write(tmp_path, prim("Xform", "top", "", body, **anywhere()), head="metersPerUnit = 0.1")
    stage = Usd.Stage.Open(str(path))
    matrix = 0.1 * np.array(
        UsdGeom.XformCache().GetLocalToWorldTransform(stage.GetPrimAtPath("/top/body/box"))
    )
    linear, scene = matrix[:3, :3].T, mw.load(path)
    mass, center, inertia = weighed(scene, "body")
    squares = mass / 3 * linear @ linear.T
    assert mass == pytest.approx(8000 * abs(np.linalg.det(linear)))
    assert center == pytest.approx(matrix[3, :3])
    assert inertia == pytest.approx(np.trace(squares) * np.eye(3) - squares)
    corners = (surface(scene, "body").vertices - center) @ np.linalg.inv(linear).T
    assert np.abs(corners) == pytest.approx(1)
    assert surface(scene, "body").volume == pytest.approx(mass / 1000)


@pytest.mark.parametrize("seed", range(10))
def test_a_compound_weighs_what_usd_computes(tmp_path, seed):
    rng = np.random.default_rng(seed)

    def some(**values):
        return physics(**{name: value for name, value in values.items() if rng.random() < 0.4})

    sizes, places = rng.uniform(1, 3, (3, 3)), rng.normal(size=(3, 3))
    boxes = [
        cube(
            f"box{k}",
            f"{COLLIDER} MaterialBindingAPI",
            some(mass=rng.uniform(1, 9), density=rng.uniform(1, 9)),
            "rel material:binding:physics = </lead>" * (k == 0),
            size=1,
            at=places[k],
            scale=sizes[k],
        )
        for k in range(3)
    ]
    body = prim("Xform", "body", BODY, some(mass=20.0, density=3.0), *boxes)
    path = write(
        tmp_path, material("lead", density=7), body, head="metersPerUnit = 0.1\nkilogramsPerUnit = 0.5"
    )

    def describe(collider):
        size, about = sizes[int(collider.GetName()[-1])], UsdPhysics.RigidBodyAPI.MassInformation()
        about.volume, about.localRot, about.centerOfMass = size.prod(), Gf.Quatf(1), Gf.Vec3f(0)
        about.inertia = Gf.Matrix3f(Gf.Vec3f(*(size.prod() / 12 * (size @ size - size**2))))
        about.localPos = Gf.Vec3f(*places[int(collider.GetName()[-1])])
        return about

    stage = Usd.Stage.Open(str(path))
    theirs = UsdPhysics.RigidBodyAPI(stage.GetPrimAtPath("/body")).ComputeMassProperties(describe)
    mass, center, inertia = weighed(mw.load(path), "body")
    assert mass == pytest.approx(0.5 * theirs[0], rel=1e-5)
    assert center == pytest.approx(0.1 * np.array(theirs[2]), abs=1e-6)
    assert np.linalg.eigvalsh(inertia) == pytest.approx(0.005 * np.sort(theirs[1]), rel=1e-4)


def test_a_given_centre_is_scaled_and_a_given_inertia_is_only_turned(tmp_path):
    turn = Rotation.from_euler("z", 30, degrees=True)
    given = physics(
        mass=2,
        centerOfMass=(1, 0, 0),
        diagonalInertia=(2e-6, 3e-6, 4e-6),
        principalAxes=tuple(np.roll(turn.as_quat(), 1)),
    )
    mass, center, inertia = weighed(load(tmp_path, cube("it", SOLID, given, turn=(0, 0, 90), scale=3)), "it")
    axes = Rotation.from_euler("z", 120, degrees=True).as_matrix()
    assert (mass, *center) == pytest.approx((2, 0, 3, 0))
    assert 1e6 * inertia == pytest.approx(axes @ np.diag([2, 3, 4]) @ axes.T, abs=1e-6)


def test_a_density_is_inherited_and_a_parents_mass_overrides(tmp_path):
    pair = prim("Xform", "pair", "Mass", physics(mass=4), *(cube(k, COLLIDER, physics(mass=9)) for k in "ab"))
    body = prim("Xform", "body", BODY, pair, cube("c", COLLIDER, size=1, at=(5, 0, 0)))
    mass, center, _ = weighed(load(tmp_path, prim("Xform", "top", "Mass", physics(density=6), body)), "body")
    assert (mass, center[0]) == pytest.approx((10, 3))


@pytest.mark.parametrize("scale", [1, (-1, 1, 1)])
@pytest.mark.parametrize("hand", ["leftHanded", "rightHanded"])
def test_concave_polygons_of_either_hand_need_no_repair(tmp_path, hand, scale):
    faces = [face[:: -1 if hand == "leftHanded" else 1] for face in L_FACES]
    scene = load(
        tmp_path, mesh("it", SOLID, L_POINTS, faces, f'uniform token orientation = "{hand}"', scale=scale)
    )
    skin = surface(scene, "it")
    a, b, c = skin.vertices[skin.triangles].transpose(1, 0, 2)
    assert (skin.volume, np.linalg.norm(np.cross(b - a, c - a), axis=1).sum() / 2) == pytest.approx((3, 14))
    assert not notes(scene)


@pytest.mark.parametrize(
    ("approximation", "volume", "is_noted"),
    [
        ("none", 3, False),
        ("convexHull", 3.5, False),
        ("boundingCube", 4, False),
        ("boundingSphere", 4.5 * math.pi, False),
        ("convexDecomposition", 3, True),
        ("sdf", 3, True),
    ],
)
def test_approximations(tmp_path, approximation, volume, is_noted):
    shape = mesh("it", f"{SOLID} MeshCollision", L_POINTS, L_FACES, physics(approximation=approximation))
    scene = load(tmp_path, shape)
    assert weighed(scene, "it")[0] == pytest.approx(1000 * volume)
    assert (f"in place of its {approximation}: /it" in notes(scene)) == is_noted


def test_a_mesh_with_a_hole_collides_as_a_surface(tmp_path):
    scene = load(tmp_path, mesh("cup", SOLID, L_POINTS, L_FACES, "int[] holeIndices = [1]"))
    assert weighed(scene, "cup")[0] == pytest.approx(3500)
    assert not scene.nodes["cup:collider"].shape.closed
    assert "weigh as their hulls: /cup" in notes(scene)


def test_instances_of_a_referenced_file_are_bodies_of_their_own(tmp_path):
    geometry = prim("Xform", "geometry", "", cube("box", COLLIDER))
    write(tmp_path, prim("Xform", "prop", "", prim("Xform", "base", BODY, geometry)), name="prop.usda")
    meta = "instanceable = true\nreferences = @./prop.usda@</prop>"
    scene = load(tmp_path, *(prim("Xform", f"p{k}", meta=meta, at=(k, 0, 0), scale=k) for k in (1, 2)))
    assert list(scene.nodes) == ["p1/base", "p2/base"]
    assert [weighed(scene, name)[0] for name in scene.nodes] == pytest.approx([1, 8])
    assert weighed(scene, "p2/base")[1] == pytest.approx([2, 0, 0])


def test_a_collision_api_on_an_xform_covers_its_geometry_but_not_a_body_within(tmp_path):
    inner = prim("Xform", "inner", BODY, physics(mass=5), cube("shown", ""), at=(0, 0, 1))
    scene = load(tmp_path, prim("Xform", "outer", SOLID, cube("a", ""), cube("b", "", at=(1, 0, 0)), inner))
    assert (weighed(scene, "outer")[0], weighed(scene, "inner")[0]) == pytest.approx((2, 5))
    assert scene.nodes["a"].collide and not scene.nodes["inner"].collide
    assert "drawn, but touch nothing without a PhysicsCollisionAPI: /outer/inner/shown" in notes(scene)


def test_a_visual_mesh_gives_its_colour_and_nothing_else(tmp_path):
    shown = cube("shown", "", "color3f[] primvars:displayColor = [(1, 0, 0.5)]", size=9)
    scene = load(tmp_path, prim("Xform", "body", BODY, shown, cube("hidden", COLLIDER)))
    assert weighed(scene, "body")[0] == pytest.approx(1)
    assert scene.nodes["body"].color == (1, 0, 0.5)
    assert "not simulated or drawn: /body/shown" in notes(scene)


def animated(**ops):
    lines = [f"double3 xformOp:{op}.timeSamples = {samples}" for op, samples in ops.items()]
    return "\n".join([*lines, f"uniform token[] xformOpOrder = {[f'xformOp:{op}' for op in ops]}"])


def test_still_kinematic_bodies_and_disabled_ones_are_fixed(tmp_path):
    scene = load(
        tmp_path,
        cube("belt", SOLID, physics(kinematicEnabled=True, velocity=(1, 0, 0))),
        cube("off", SOLID, physics(rigidBodyEnabled=False), animated(translate={0: (3, 0, 0), 9: (4, 0, 0)})),
    )
    assert [node.kind for node in scene.nodes.values()] == ["static", "static"]
    assert surface(scene, "off").center_of_mass == pytest.approx([3, 0, 0])
    for said in ("from its start: /off", "`physics:velocity` has no effect: /belt", "by themselves: /off"):
        assert said in notes(scene)


@pytest.mark.parametrize("turn", [(10, 20, 750), (70, -100, 200)])
def test_a_kinematic_body_plays_its_animation_and_carries_what_is_joined_to_it(tmp_path, turn):
    motion = animated(translate={0: (1, 0, 0), 20: (2, -1, 0.5)}, rotateXYZ={0: (10, 20, 30), 20: turn})
    weld = joint("Fixed", "weld", body0="</hand>", body1="</load>", localPos0=(0, 0.5, 0))
    start = Rotation.from_euler("xyz", (10, 20, 30), degrees=True).apply((0, 0.5, 0)) + np.array((1, 0, 0))
    path = write(
        tmp_path,
        prim("Xform", "hand", BODY, physics(kinematicEnabled=True), motion, cube("palm", COLLIDER, at=0.2)),
        cube("load", at=start, turn=(10, 20, 30)),
        weld,
        head=f"{SI}\ntimeCodesPerSecond = 100",
    )
    sim, stage = mw.load(path).build(), Usd.Stage.Open(str(path))
    assert sim.report()["notes"] == []
    for code in (7, 14, 20):
        sim.step(code + LAG - round(100 * sim.time[0]))
        matrix = UsdGeom.XformCache(code).GetLocalToWorldTransform(stage.GetPrimAtPath("/hand"))
        skin = sim.surface()
        palm = skin.vertices[np.unique(skin.triangles[skin.owner == skin.owners.index("palm")])]
        assert palm.mean(axis=0) == pytest.approx(tuple(matrix.Transform((0.2, 0.2, 0.2))), abs=1e-3)
        assert sim.read("load", "body.pose")[0, 0, :3] == pytest.approx(
            tuple(matrix.Transform((0, 0.5, 0))), abs=1e-3
        )


def test_a_kinematic_body_pushes(tmp_path):
    motion = animated(translate={0: (-0.2, 0, 0), 12: (0.3, 0, 0)})
    sim = load(
        tmp_path,
        WEIGHTLESS,
        cube("ram", SOLID, physics(kinematicEnabled=True), motion, size=0.2),
        cube("puck"),
    ).build()
    sim.run(0.4)
    assert sim.read("puck", "body.twist")[0, 0, 0] == pytest.approx(1, rel=0.1)


def test_a_bare_body_is_usds_stand_in(tmp_path):
    scene = load(tmp_path, prim("Xform", "bare", BODY), head="kilogramsPerUnit = 3")
    mass, _, inertia = weighed(scene, "bare")
    assert (mass, *np.diag(inertia)) == pytest.approx((3, 0.012, 0.012, 0.012))
    for said in ("weigh one unit: /bare", "no `metersPerUnit`", "no `upAxis`"):
        assert said in notes(scene)


def test_flight_follows_local_velocities_and_each_scenes_gravity(tmp_path):
    thrown = physics(velocity=(100, 0, 0), angularVelocity=(90, 0, 0))
    sim = load(
        tmp_path,
        prim("PhysicsScene", "moon", "", physics(gravityDirection=(-2, 0, 0), gravityMagnitude=160)),
        prim("PhysicsScene", "earth"),
        cube("thrown", SOLID, thrown, size=10, turn=(0, 0, 90)),
        cube("dropped", SOLID, physics(simulationOwner="</earth>"), size=10),
        cube("afloat", SOLID, "bool physxRigidBody:disableGravity = true", size=10, at=(0, 0, 99)),
        head='metersPerUnit = 0.01\nupAxis = "Y"',
    ).build()
    sim.run(0.1)
    twists = {name: sim.read(name, "body.twist")[0, 0] for name in ("thrown", "dropped", "afloat")}
    assert twists["thrown"] == pytest.approx([-0.16, 1, 0, 0, math.pi / 2, 0], abs=1e-6)
    assert twists["dropped"] == pytest.approx([0, -0.981, 0, 0, 0, 0], abs=1e-6)
    assert twists["afloat"] == pytest.approx(np.zeros(6), abs=1e-6)


def test_a_box_slides_on_a_plane_with_the_mean_of_two_frictions(tmp_path):
    bound = f"{SOLID} MaterialBindingAPI", "rel material:binding = </ice>", physics(velocity=(2, 0, 0))
    floor = prim("Plane", "plane", "Collision", 'uniform token axis = "Y"', turn=(90, 0, 0))
    sim = load(
        tmp_path,
        material("ice", dynamicFriction=0.125, staticFriction=0.125),
        material("wood", dynamicFriction=0.375, staticFriction=0.5, restitution=0.5),
        prim("Xform", "ground", "MaterialBindingAPI", "rel material:binding:physics = </wood>", floor),
        cube("box", *bound, at=(0, 0, 0.05)),
    ).build()
    speeds = []
    for _ in range(2):
        sim.run(0.2)
        speeds.append(sim.read("box", "body.twist")[0, 0, 0])
    assert (speeds[0] - speeds[1]) / 0.2 == pytest.approx(0.25 * 9.81, rel=0.01)
    said = "\n".join(sim.report()["notes"])
    assert "static one: /wood" in said and "/ice" not in said


@pytest.mark.parametrize(
    ("mode", "friction", "restitution"),
    [("average", 1.25, 0.5), ("min", 0.5, 0.25), ("multiply", 1.0, 0.1875), ("max", 2.0, 0.75)],
)
def test_materials_combine_by_their_modes(tmp_path, mode, friction, restitution):
    modes = [f'token physxMaterial:{name}CombineMode = "{mode}"' for name in ("friction", "restitution")]
    grip = physics(dynamicFriction=2.0, staticFriction=2.0, restitution=0.75)
    scene = load(
        tmp_path,
        prim("Material", "rubber", "Material", grip, *modes),
        material("wood", dynamicFriction=0.5, staticFriction=0.5, restitution=0.25),
        cube("a", f"{SOLID} MaterialBindingAPI", "rel material:binding = </rubber>"),
        cube("b", f"{SOLID} MaterialBindingAPI", "rel material:binding = </wood>", at=(1, 0, 0)),
    )._description
    model = scene.contacts.model_for(*(scene.nodes[name].contact_element for name in "ab"))
    assert (model.friction, model.restitution) == (friction, restitution) and not scene.notes


def rubber_on_rubber(folder, body, **properties):
    floor = prim("Plane", "floor", "Collision MaterialBindingAPI", "rel material:binding = </rubber>")
    return load(folder, material("rubber", **properties), floor, body).build()


def rubber(type, *lines, **placement):
    return prim(
        type, "it", f"{SOLID} MaterialBindingAPI", "rel material:binding = </rubber>", *lines, **placement
    )


def test_a_ball_bounces_by_its_material(tmp_path):
    sim = rubber_on_rubber(tmp_path, rubber("Sphere", "double radius = 0.1", at=(0, 0, 1.1)), restitution=0.8)
    [poses] = history(sim, 100, ("it", "body.pose"))
    assert poses[50:, 2].max() - 0.1 == pytest.approx(0.8**2, rel=0.01)


def test_friction_above_one_brakes_a_box(tmp_path):
    slab = rubber("Cube", "double size = 1", physics(velocity=(3, 0, 0)), scale=(1, 1, 0.1), at=(0, 0, 0.05))
    sim = rubber_on_rubber(tmp_path, slab, dynamicFriction=2.0, staticFriction=2.0)
    sim.run(0.3)
    assert sim.read("it", "body.pose")[0, 0, 0] == pytest.approx(3**2 / (2 * 2 * 9.81), rel=0.03)


@pytest.mark.parametrize("type", ["Sphere", "Cylinder", "Capsule"])
def test_a_round_prim_rolls_without_loss(tmp_path, type):
    size = ["double radius = 0.1"] + ["double height = 0.2", 'uniform token axis = "Y"'] * (type != "Sphere")
    motion = physics(velocity=(1, 0, 0), angularVelocity=(0, math.degrees(10), 0))
    sim = rubber_on_rubber(tmp_path, rubber(type, *size, motion, at=(0, 0, 0.1)), dynamicFriction=0.5)
    sim.run(3)
    assert sim.read("it", "body.twist")[0, 0, 0] == pytest.approx(1, rel=2e-3)
