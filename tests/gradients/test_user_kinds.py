"""A user's own kind needs no code for gradients. What cannot be traced is refused by its kernel's name."""

import numpy as np
import pytest
import warp as wp
from gradient_checks import assert_agree, compared, taped
from scenes import NO_GRAVITY, scene_of

import mime_warp as mw
from mime_warp import extend

POSE, ALONG_X = "puck/body.pose", np.eye(7)[0]


@wp.kernel
def settle(
    poses: wp.array[extend.pose7],
    gains: wp.array[wp.float64],
    memories: wp.array[wp.float64],
    rounds: int,
    following: wp.array[wp.float64],
    wrenches: wp.array[wp.spatial_vectord],
):
    """It pulls by gain * x * (x + memory) ** rounds, which it keeps."""
    row = wp.tid()
    x = extend.position_of(poses[row])[0]
    pull = gains[row] * x
    for _ in range(rounds):
        pull = pull * (x + memories[row])
    following[row] = pull
    wrenches[row] = extend.joined(wp.vec3d(-pull, wp.float64(0.0), wp.float64(0.0)), wp.vec3d())


@wp.kernel(module="unique")
def narrow(poses: wp.array[extend.pose7], wrenches: wp.array[wp.spatial_vectord]):
    row = wp.tid()
    wrenches[row] = extend.joined(-wp.vec3d(wp.vec3f(extend.position_of(poses[row]))), wp.vec3d())


@wp.func_native("double plain = x; return -plain;")
def negated(x: wp.float64) -> wp.float64: ...


@wp.kernel(module="unique", enable_backward=False)
def native(poses: wp.array[extend.pose7], wrenches: wp.array[wp.spatial_vectord]):
    row = wp.tid()
    wrenches[row] = extend.joined(wp.vec3d(negated(poses[row][0])), wp.vec3d())


class Law(extend.Kind):
    kind = "tests.law"

    on: extend.Reference
    gain: extend.Number = 2.0

    def ports(self):
        pose, wrench = (extend.Link(port, self.on, "on") for port in ("body.pose", "body.applied_wrench"))
        return extend.Ports(reads=[pose], delivers=[wrench])


def law_of(stage):
    class Own(Law):
        system = type("System", (extend.System,), {"deliver": lambda self: stage(self.group)})

    return Own(on="puck")


def built(law, worlds=1):
    puck = mw.RigidInertial(mass=1, inertia=(1, 1, 1), position=(0.7, 0, 0))
    return scene_of({"puck": puck, "law": law}, **NO_GRAVITY).build(worlds=worlds, threads=1)


def ports_of(group):
    return group.read("body.pose"), group.outbox("body.applied_wrench")


def remember(group):
    (poses, wrenches), memories = ports_of(group), group.state("memory", "gain")
    group.launch(settle, group.rows, poses, group.values("gain"), memories, 3, group.next("memory"), wrenches)


def test_a_kind_with_a_setting_a_state_and_a_loop():
    sim = built(law_of(remember), worlds=2)
    sim.set("nodes.law.gain", 0.1)
    assert_agree(compared(sim, 50, [POSE], {"nodes.law.gain": 0.1, "nodes.puck.position": (0.7, 0, 0)}), 1e-5)


def test_warps_own_adjoint_of_that_loop_is_wrong_and_the_traces_is_right():
    """One step from rest gives the puck the velocity -pull * dt."""
    x, gain, rounds = 0.7, 2.0, 3
    wanted = gain * (x + gain) ** rounds + gain * x * rounds * (x + gain) ** (rounds - 1)
    ours = taped(built(law_of(remember)), 1, {POSE: ALONG_X}, [POSE])[POSE][0, 0, 0]
    assert (1 - ours) / (0.5 * 0.01**2) == pytest.approx(wanted)

    def array(values, dtype=wp.float64):
        return wp.array(np.array(values, float), dtype=dtype, requires_grad=True)

    poses, pulls = array([[x, 0, 0, 1, 0, 0, 0]], extend.pose7), array([0])
    with wp.Tape() as tape:
        wrenches = array(np.zeros((1, 6)), wp.spatial_vectord)
        wp.launch(settle, 1, [poses, array([gain]), array([gain]), rounds], [pulls, wrenches])
    tape.backward(grads={pulls: array([1])})
    assert pulls.numpy()[0] == pytest.approx(gain * x * (x + gain) ** rounds)
    assert np.isfinite(theirs := poses.grad.numpy()[0, 0]) and abs(theirs / wanted - 1) > 0.1


def test_kinds_with_a_field_a_constraint_and_a_registration():
    nodes = {
        "bead": mw.ToyBody(position=[(0.1, 0.2, 0.3), (1, 0, 0.5)], velocity=(1, 0, 0)),
        "field": mw.ToyField(),
        "push": mw.ToyPush(on="bead", field="field"),
        "hold": mw.ToyHold(on="bead", velocity=0.5),
        "medium": mw.ToyRelaxation(rate=3.0),
        "couple": mw.ToyCouple(on="bead", medium="medium"),
    }
    settings = {"nodes.bead.mass": 1.0, "nodes.medium.rate": 3.0, "nodes.hold.velocity": 0.5}
    ports = ["bead/toy.body.position", "medium/toy.medium.value"]
    assert_agree(compared(scene_of(nodes).build(threads=1), 40, ports, settings), 1e-5)


@pytest.mark.parametrize(
    ("stage", "said"),
    [
        (
            lambda group: group.launch(narrow, group.rows, *ports_of(group)),
            "narrow.*takes a float64 as a float32",
        ),
        (lambda group: wp.launch(narrow, group.rows, ports_of(group)), "narrow.*launches by `wp.launch`"),
        pytest.param(
            lambda group: group.launch(native, group.rows, *ports_of(group)),
            "native.*does not compile with traced numbers",
            marks=pytest.mark.long,
        ),
    ],
    ids=["float32", "wp.launch", "native code"],
)
def test_a_kernel_that_cannot_be_traced_is_refused_by_name(stage, said):
    sim = built(law_of(stage))
    for _ in range(2):
        with pytest.raises(mw.SceneError, match=f"no gradient through the kernel '.*{said}"):
            taped(sim, 3, {POSE: ALONG_X}, [POSE])
