"""A plan's sensors as a ROS 2 bag holds them: their frames, and what each reads in the recorded world."""

from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.exporters.frames import BagSensor, SensorType
from mime_warp.geometry.poses import ORIGIN, compose, pose_of, turn_by
from mime_warp.kinds.registry import SENSORS
from mime_warp.kinds.systems.mounts import poses_now
from mime_warp.simulation.engine import Engine
from mime_warp.simulation.rendering import render

OPTICAL = pose_of(orientation=(0.0, 1.0, 0.0, 0.0))  # a camera in ROS looks along +z, with y down
EVEN = 1e-6  # rad: how far the rays of a scan may be from one plane, and from even steps


class BagSensors:
    def __init__(self, engine: Engine) -> None:
        self._engine, self._world = engine, engine.settings.record_world
        nodes = engine.plan.nodes.items()
        self.sensors = [self._sensor(name) for name, node in nodes if isinstance(node.settings, SENSORS)]

    def _system(self, node: str) -> Any:
        return self._engine.stepper.systems[self._engine.stepper.group_of(node).key]

    def _sensor(self, name: str) -> BagSensor:
        node = self._engine.node(name)
        if node.settings.kind != "rangefinder":
            return BagSensor(name, node.settings.kind, node.copies)
        directions, _ = self._system(name).rays_of(name, self._world)
        return BagSensor(name, _scan_type(directions), node.copies, directions)

    def now(self) -> dict[str, Floats]:
        """As `RecordedFrame.sensors`."""
        engine, world = self._engine, self._world
        values: dict[str, Floats] = {}
        for sensor in self.sensors:
            name, system = sensor.node, self._system(sensor.node)
            rows = engine.stepper.port_table.own_rows(name)[world]
            own = {"pose": compose(poses_now(engine.stepper.port_table, system.mounts, rows), _turn(sensor))}
            for port in engine.node(name).ports.publishes:
                own[port.name.removeprefix("sensor.")] = engine.read(name, port.name)[world]
            if sensor.directions is not None:
                own["max_range"] = np.full(sensor.copies, system.rays_of(name, world)[1])
            if sensor.type == "camera":
                own |= render(engine, name, False, range(world, world + 1))
                own["fov"] = np.array(system.fovs.numpy()[rows])
            values |= {f"{name}/{key}": each for key, each in own.items()}
        return values


def _scan_type(directions: Floats) -> SensorType:
    if len(directions) == 1:
        return "range"
    steps = np.diff(np.unwrap(np.arctan2(directions[:, 1], directions[:, 0])))
    is_scan = np.abs(directions[:, 2]).max() < EVEN and np.ptp(steps) < EVEN < abs(steps[0])
    return "scan" if is_scan else "points"


def _turn(sensor: BagSensor) -> Floats:
    """From the sensor's axes to those that its message is read in. A single ray is along x."""
    if sensor.type == "range" and sensor.directions is not None:
        [(x, y, z)] = sensor.directions
        heading, pitch = np.array([0.0, 0.0, np.arctan2(y, x)]), np.array([0.0, -np.arcsin(z), 0.0])
        return compose(turn_by(heading), turn_by(pitch))
    return OPTICAL if sensor.type == "camera" else ORIGIN
