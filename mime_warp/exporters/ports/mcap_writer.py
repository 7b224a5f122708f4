"""Poses, joints and sensors as a ROS 2 bag. It needs the extra `ros`."""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, cast

from mcap_ros2.writer import Writer

from mime_warp.exporters import formats
from mime_warp.exporters.channels import distinct
from mime_warp.exporters.files.atomic import AtomicWriter
from mime_warp.exporters.files.paths import OutputPath
from mime_warp.exporters.frames import ROOT_FRAME, BagJoint, BagPoses, BagSensor, PortRow, RecordedFrame
from mime_warp.exporters.ports.ros_types import JOINT_STATE, TF, definition
from mime_warp.exporters.ports.sensor_messages import MESSAGES, Message

FORMAT = 1
CHUNK_BYTES = 128 << 10
INDEX_FRACTION = 0.05  # an upper bound on the fraction of a bag that its closing summary takes
ENTRY_BYTES = 128  # an upper bound for a transform or a joint, without its name
SENSOR_BYTES = 4096  # likewise for what a message holds beside one of its readings
LAST_SECOND = (1 << 31) - 1  # of a stamp


class _Outbox:
    """A buffer that the library writes to. It never fails, so a bag can be finished after the disk fills."""

    def __init__(self, file: Path) -> None:
        self._file, self._sent, self._pending = file, 0, bytearray()

    def write(self, data: bytes) -> None:
        self._pending += data

    def tell(self) -> int:
        return self._sent + len(self._pending)

    def flush(self) -> None:
        pass

    def send(self) -> None:
        if self._pending:
            with self._file.open("r+b" if self._sent else "wb") as file:
                file.seek(self._sent)
                file.write(self._pending)
            self._sent, self._pending = self.tell(), bytearray()


class McapWriter(AtomicWriter):
    """Writes /tf, /joint_states and the sensors of one `world`, stamped with the simulated time."""

    def __init__(
        self,
        path: OutputPath,
        poses: Sequence[BagPoses],
        joints: Sequence[BagJoint],
        sensors: Sequence[BagSensor],
        world: int,
    ) -> None:
        super().__init__(path, formats.PORTS)
        self._poses, self._joints, self._world = poses, joints, world
        names = [*(name for each in poses for name in each.names), *(joint.name for joint in joints)]
        self._frame_bytes = sum(ENTRY_BYTES + len(name.encode()) for name in names)
        self._outbox = _Outbox(self._atomic.file)
        self._bag = Writer(cast(Any, self._outbox), CHUNK_BYTES)
        self._bag.add_metadata("mime_warp", {"format": str(FORMAT), "world": str(world)})
        self._schemas = {
            name: self._bag.register_msgdef(name, definition(name)) for name in (TF, JOINT_STATE)
        }
        frames = {each.node: each.names for each in poses}
        self._sensors = [(each, *named) for each in sensors for named in enumerate(frames[each.node])]
        self._topics = distinct(_topic(name) for _, _, name in self._sensors)

    def _record(self, frame: RecordedFrame) -> None:
        sensed = sum(SENSOR_BYTES + 8 * each.size for each in frame.sensors.values())
        self._atomic.reserve(
            2 * (CHUNK_BYTES + self._frame_bytes + sensed) + int(INDEX_FRACTION * self._outbox.tell())
        )
        now = round(frame.time * 1e9)
        stamp = dict(zip(("sec", "nanosec"), divmod(now, 10**9), strict=True))
        if stamp["sec"] > LAST_SECOND:
            raise OSError("a bag's clock ends after 68 years; use .npz or .csv")
        header = {"stamp": stamp, "frame_id": ROOT_FRAME}
        if self._poses:
            self._bag.write_message("/tf", self._schemas[TF], self._transforms(frame, header), now)
        if self._joints:
            state = self._joint_state(frame, header | {"frame_id": ""})
            self._bag.write_message("/joint_states", self._schemas[JOINT_STATE], state, now)
        for topic, type, message in self._sensed(frame, header):
            if type not in self._schemas:
                self._schemas[type] = self._bag.register_msgdef(type, definition(type))
            self._bag.write_message(topic, self._schemas[type], message, now)
        self._outbox.send()

    def _sensed(self, frame: RecordedFrame, header: dict[str, Any]) -> Iterator[Message]:
        by_node: dict[str, dict[str, Any]] = {}
        for path, values in frame.sensors.items():
            node, _, key = path.rpartition("/")
            by_node.setdefault(node, {})[key] = values
        for (sensor, copy, name), topic in zip(self._sensors, self._topics, strict=True):
            reading = {key: values[copy] for key, values in by_node[sensor.node].items()}
            for below, type, fields in MESSAGES[sensor.type](sensor, reading):
                yield f"{topic}/{below}", type, {"header": header | {"frame_id": name}} | fields

    def _transforms(self, frame: RecordedFrame, header: dict[str, Any]) -> dict[str, Any]:
        transforms = []
        for names, node, port in self._poses:
            poses = frame.ports[port][self._world] if port else frame.moving.get(node)
            poses = frame.sensors[f"{node}/pose"] if poses is None else poses
            for name, pose in zip(names, poses.reshape(-1, 7).tolist(), strict=True):
                transform = {
                    "translation": dict(zip("xyz", pose[:3], strict=True)),
                    "rotation": dict(zip("wxyz", pose[3:], strict=True)),
                }
                transforms.append({"header": header, "child_frame_id": name, "transform": transform})
        return {"transforms": transforms}

    def _joint_state(self, frame: RecordedFrame, header: dict[str, Any]) -> dict[str, Any]:
        def number(place: PortRow | float) -> float:
            return (
                place
                if isinstance(place, float)
                else float(frame.ports[place.path][self._world, 0, place.row])
            )

        return {"header": header, "name": [joint.name for joint in self._joints]} | {
            field: [number(getattr(joint, field)) for joint in self._joints]
            for field in ("position", "velocity", "effort")
        }

    def _finish(self, file: Path) -> None:
        self._bag.finish()
        self._outbox.send()


def _topic(frame: str) -> str:
    """ROS allows only letters, digits and single underscores between slashes, and no digit after one."""
    tokens = (re.sub(r"[^A-Za-z0-9]+", "_", token).strip("_") for token in frame.split("/"))
    return "".join(f"/{token if token[:1].isalpha() else f'n{token}'}" for token in tokens)
