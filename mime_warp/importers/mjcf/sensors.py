"""A model's sensors and cameras."""

import math
from collections.abc import Iterator

from mime_warp.importers.mjcf.references import Table, mount_of, reference
from mime_warp.robots.diagnostics import Diagnostics
from mime_warp.robots.mjcf.library import mujoco
from mime_warp.robots.mjcf.model import WORLD, Model

KINDS = {
    "accelerometer": "imu", "gyro": "imu", "force": "force_torque", "torque": "force_torque",
    "rangefinder": "rangefinder",
}  # fmt: skip


def sensor_nodes(model: Model, diagnostics: Diagnostics) -> Iterator[tuple[str, Table]]:
    """Each is named as in the file."""
    mj = model.mj
    for index, name in enumerate(model.names("sensor") if model.has("sensor") else ()):
        type, site = (
            mujoco.mjtSensor(int(mj.sensor_type[index])).name.split("_", 1)[1].lower(),
            mj.sensor_objid[index],
        )
        is_on_site = type in KINDS and mj.sensor_objtype[index] == int(mujoco.mjtObj.mjOBJ_SITE)
        if not is_on_site or (KINDS[type] == "force_torque" and not _is_held(model, mj.site_bodyid[site])):
            diagnostics.note(
                "These sensors are left out; ports have much of what they read", f"<{type}> '{name}'"
            )
            continue
        if mj.sensor_cutoff[index] or mj.sensor_delay[index] or mj.sensor_interval[index].any():
            diagnostics.note("`cutoff`, `delay` and `interval` are passed over", model.label("sensor", index))
        key = "frame" if KINDS[type] == "force_torque" else "mount"
        yield name, {"kind": KINDS[type], key: reference(model, model.site(site))}
    for index, name in enumerate(model.names("camera")):
        if (
            mj.cam_projection[index] != 0
            or mj.cam_distortion[index].any()
            or mj.cam_intrinsic[index, 2:].any()
        ):
            diagnostics.note(
                "A camera is a centred pinhole, with no distortion", model.label("camera", index)
            )
        if mj.cam_mode[index] != int(mujoco.mjtCamLight.mjCAMLIGHT_FIXED):
            diagnostics.note(
                "A camera is fixed to its body, whatever its `mode`", model.label("camera", index)
            )
        table = {"kind": "camera", **mount_of(model, mj.cam_bodyid[index])}
        table |= {"position": mj.cam_pos[index].tolist(), "orientation": mj.cam_quat[index].tolist()}
        table |= {"fov": math.radians(mj.cam_fovy[index])} if mj.cam_projection[index] == 0 else {}
        yield (
            name,
            table
            | (
                {"resolution": mj.cam_resolution[index].tolist()}
                if mj.cam_resolution[index].min() > 1
                else {}
            ),
        )


def _is_held(model: Model, body: int) -> bool:
    return body != WORLD and not model.floats(body)
