"""A model's sensors and cameras."""

import math
from collections.abc import Iterator

import numpy as np

from mime_warp.geometry.poses import orientation_of
from mime_warp.importers.mjcf.references import Table, mount_of, reference
from mime_warp.robots.diagnostics import Diagnostics
from mime_warp.robots.mjcf.filters import colliding
from mime_warp.robots.mjcf.geoms import is_shown, rgba_of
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
        table: Table = {"kind": KINDS[type], key: reference(model, model.site(site))}
        yield name, table | ({"meshes": _ranged(model, diagnostics)} if type == "rangefinder" else {})
    for index, name in enumerate(model.names("camera")):
        if (
            mj.cam_projection[index] != 0
            or mj.cam_distortion[index].any()
            or mj.cam_intrinsic[index, 2:].any()
        ):
            diagnostics.note(
                "A camera is a centred pinhole, with no distortion", model.label("camera", index)
            )
        mode = mujoco.mjtCamLight(int(mj.cam_mode[index])).name.split("_")[1].lower()
        if mode not in ("fixed", "track"):
            remark = "A camera follows its own body, and neither a centre of mass nor a `target`"
            diagnostics.note(remark, model.label("camera", index))
        table = {"kind": "camera", **mount_of(model, mj.cam_bodyid[index])}
        position, orientation = mj.cam_pos[index], mj.cam_quat[index]
        if mode.startswith("track"):
            position, orientation = mj.cam_pos0[index], orientation_of(mj.cam_mat0[index].reshape(3, 3))
            table["gimbal"] = True
        table |= {"position": position.tolist(), "orientation": orientation.tolist()}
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


def _ranged(model: Model, diagnostics: Diagnostics) -> str:
    """The `meshes` that come nearest to what MuJoCo's rays meet, which is all that is not transparent."""

    def misses() -> dict[str, list[int]]:
        every = range(model.mj.ngeom)
        met = np.array([rgba_of(model, geom)[3] > 0.0 for geom in every], bool)
        seen = {"visual": [is_shown(model, geom) for geom in every], "collision": colliding(model)}
        return {meshes: np.flatnonzero(met != marks).tolist() for meshes, marks in seen.items()}

    meshes, missed = min(model.kept("ranged", misses).items(), key=lambda item: len(item[1]))
    for geom in missed:
        remark = f"Rangefinders meet the {meshes} shapes, and so differ from MuJoCo's at"
        diagnostics.note(remark, model.label("geom", geom))
    return meshes


def _is_held(model: Model, body: int) -> bool:
    return body != WORLD and not model.floats(body)
