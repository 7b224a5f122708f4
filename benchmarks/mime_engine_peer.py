"""The ball of rotor.toml in mime-engine 0.2. rotor.py runs this in an environment of its own.

For each line of input, it prints the seconds that a step takes in a compiled scan and by a call, the spin,
and the seconds that a step takes in its own `run_scan`.
"""

import sys
import time

import jax
import jax.numpy as jnp
from maddening.core.graph_manager import GraphManager
from mime.nodes.actuation.external_magnetic_field import ExternalMagneticFieldNode
from mime.nodes.robot.permanent_magnet_response import PermanentMagnetResponseNode
from mime.nodes.robot.rigid_body import RigidBodyNode

DT = 1e-4
SCANNED, CALLED = 100_000, 5_000


def rotor():
    graph = GraphManager()
    graph.add_node(ExternalMagneticFieldNode("coils", DT))
    graph.add_node(PermanentMagnetResponseNode("magnet", DT, m_single=1e-3, moment_axis=(1.0, 0.0, 0.0)))
    graph.add_node(RigidBodyNode("ball", DT, 1e-3, 1e-3, density_kg_m3=7500.0, fluid_viscosity_pa_s=1.0))
    wires = {
        ("coils", "magnet"): ("field_vector", "field_gradient"),
        ("ball", "magnet"): ("orientation",),
        ("magnet", "ball"): ("magnetic_force", "magnetic_torque"),
    }
    for ends, names in wires.items():
        for name in names:
            graph.add_edge(*ends, name, name)
    commands = {"frequency_hz": jnp.float32(10.0), "field_strength_mt": jnp.float32(3.0)}
    for name in commands:
        graph.add_external_input("coils", name)
    graph.compile()
    return graph, {"coils": commands}


def main():
    (graph, commands), (other, _) = rotor(), rotor()
    start = graph._state
    # Its own `run_scan` compiles anew on each call, which counts against it.
    scan = jax.jit(
        lambda state: jax.lax.scan(
            lambda s, _: (graph._compiled_step(s, commands), None), state, length=SCANNED
        )
    )
    jax.block_until_ready((scan(start), graph.step(commands), graph.step(commands)))
    for _ in sys.stdin:
        started = time.perf_counter()
        jax.block_until_ready(scan(start))
        scanned = time.perf_counter()
        for _ in range(CALLED):
            state = graph.step(commands)
        spin = float(state["ball"]["angular_velocity"][2])
        called = time.perf_counter()
        jax.block_until_ready(other.run_scan(SCANNED, commands))
        own = (time.perf_counter() - called) / SCANNED
        print((scanned - started) / SCANNED, (called - scanned) / CALLED, spin, own, flush=True)


if __name__ == "__main__":
    main()
