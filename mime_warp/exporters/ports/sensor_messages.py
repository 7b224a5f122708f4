"""What sensors read, as ROS 2's standard messages. Each has a topic below its sensor's, and a type."""

from collections.abc import Callable, Iterator, Mapping
from typing import Any

import numpy as np

from mime_warp.arrays import Floats
from mime_warp.exporters.frames import BagSensor, SensorType
from mime_warp.exporters.ports import ros_types

Reading = Mapping[str, Any]  # of one copy; see `RecordedFrame.sensors`
Message = tuple[str, str, dict[str, Any]]  # without its header

ENCODINGS = {"color": ("rgb8", "u1"), "depth": ("32FC1", "<f4"), "segmentation": ("32SC1", "<i4")}
INFRARED, FLOAT32 = 1, 7


def vector(values: Floats) -> dict[str, float]:
    return dict(zip("xyz", values.tolist(), strict=True))


def _imu(sensor: BagSensor, reading: Reading) -> Iterator[Message]:
    fields = {
        "orientation": dict(zip("wxyz", reading["pose"][3:].tolist(), strict=True)),
        "angular_velocity": vector(reading["angular_velocity"]),
        "linear_acceleration": vector(reading["acceleration"]),
    }
    yield "imu", ros_types.IMU, fields | {f"{name}_covariance": [0.0] * 9 for name in fields}


def _wrench(sensor: BagSensor, reading: Reading) -> Iterator[Message]:
    wrench = {"force": vector(reading["wrench"][:3]), "torque": vector(reading["wrench"][3:])}
    yield "wrench", ros_types.WRENCH, {"wrench": wrench}


def _ranges(reading: Reading) -> Floats:
    """Infinite where a ray meets nothing, as REP 117 has it."""
    return np.where(reading["distances"] < reading["max_range"], reading["distances"], np.inf)


def _range(sensor: BagSensor, reading: Reading) -> Iterator[Message]:
    fields = {"radiation_type": INFRARED, "max_range": float(reading["max_range"])}
    yield "range", ros_types.RANGE, fields | {"range": float(_ranges(reading)[0])}


def _scan(sensor: BagSensor, reading: Reading) -> Iterator[Message]:
    assert sensor.directions is not None
    angles = np.unwrap(np.arctan2(sensor.directions[:, 1], sensor.directions[:, 0])).tolist()
    fields = {
        "angle_min": angles[0],
        "angle_max": angles[-1],
        "angle_increment": (angles[-1] - angles[0]) / (len(angles) - 1),
        "range_max": float(reading["max_range"]),
        "ranges": _ranges(reading).tolist(),
        "intensities": [],
    }
    yield "scan", ros_types.SCAN, fields


def _points(sensor: BagSensor, reading: Reading) -> Iterator[Message]:
    ranges = _ranges(reading)
    points = np.where(np.isfinite(ranges), ranges, np.nan)[:, None] * sensor.directions
    axes = [{"name": axis, "offset": 4 * k, "datatype": FLOAT32, "count": 1} for k, axis in enumerate("xyz")]
    sizes = {"height": 1, "width": len(points), "point_step": 12, "row_step": 12 * len(points)}
    fields = {
        "fields": axes,
        "data": points.astype("<f4").tobytes(),
        "is_dense": bool(np.isfinite(ranges).all()),
    }
    yield "points", ros_types.CLOUD, sizes | fields


def _camera(sensor: BagSensor, reading: Reading) -> Iterator[Message]:
    height, width = reading["depth"].shape
    focal, size = 0.5 * height / np.tan(0.5 * reading["fov"]), {"height": height, "width": width}
    # ROS puts the centres of pixels on whole numbers.
    projection = np.array([[focal, 0, (width - 1) / 2, 0], [0, focal, (height - 1) / 2, 0], [0, 0, 1, 0]])
    matrices = {"d": np.zeros(5), "k": projection[:, :3], "r": np.eye(3), "p": projection}
    info = size | {name: each.ravel().tolist() for name, each in matrices.items()}
    for name, (encoding, dtype) in ENCODINGS.items():
        data = reading[name].astype(dtype).tobytes()
        image = size | {"encoding": encoding, "step": len(data) // height, "data": data}
        yield f"{name}/image_raw", ros_types.IMAGE, image
        yield (
            f"{name}/camera_info",
            ros_types.CAMERA_INFO,
            info | {"distortion_model": "plumb_bob", "roi": {}},
        )


MESSAGES: dict[SensorType, Callable[[BagSensor, Reading], Iterator[Message]]] = {
    "imu": _imu,
    "force_torque": _wrench,
    "range": _range,
    "scan": _scan,
    "points": _points,
    "camera": _camera,
}
