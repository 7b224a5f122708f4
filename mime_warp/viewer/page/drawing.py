"""The three-dimensional part of a page."""

import math
from collections.abc import Mapping
from itertools import count
from typing import Any

import numpy as np
import viser

from mime_warp.arrays import Floats
from mime_warp.exporters.camera import HALF_HEIGHT
from mime_warp.exporters.palette import ARROWS
from mime_warp.geometry.poses import orientation_of
from mime_warp.graph.ports import FRAME_POSES
from mime_warp.viewer.page.bodies import Bodies, Body
from mime_warp.viewer.page.marks import Arrows, Axes, field_color
from mime_warp.viewer.session import Drag, Grip, Selection, Session
from mime_warp.viewer.source import Frame, Source
from mime_warp.viewer.viewport import ASPECT, PAGE_SIZE, centers_of, viewport_of

CONTACT_LENGTH, FIELD_LENGTH = 0.1 * PAGE_SIZE, 0.075 * PAGE_SIZE
FIELD_SHARE = 0.9  # of a field's arrows are drawn to scale. Those next to a source would dwarf the rest

_numbers = count()  # of drawings, so that a late message of the mouse cannot meet the next scene's bodies


def add_lights(scene: viser.SceneApi) -> None:
    """A sun over the viewer's shoulder and a sky, which cost a browser less than an environment map."""
    scene.configure_environment_map(None)
    scene.configure_default_lights(False)
    scene.add_light_directional("/sun", intensity=2.0, cast_shadow=True, position=(-0.3, -0.5, 1.0))
    scene.add_light_directional("/fill", intensity=0.7, position=(1.0, -0.1, 0.1))
    scene.add_light_hemisphere("/sky", ground_color=(170, 170, 180), intensity=1.5, position=(0.0, 0.0, 1.0))


class Drawing:
    def __init__(self, client: viser.ClientHandle, session: Session, source: Source) -> None:
        self._client, self._session, self._source, self._viewport = client, session, source, source.viewport
        self._name = f"/scene {next(_numbers)}"
        turn = orientation_of(self._viewport.upright)
        self._root = client.scene.add_frame(self._name, show_axes=False, wxyz=turn)
        self._sets: dict[str, Bodies] = {}  # each is sent when it is first shown
        self._contacts = Arrows(client.scene, f"{self._name}/contacts", ARROWS[0], self._viewport)
        self._axes = Axes(client.scene, f"{self._name}/frames", self._viewport)
        self._fields: dict[str, Arrows] = {}
        self._frame = source.history.frames[-1]
        self._shift = np.zeros(3)  # m that the camera has followed
        self._grip: Grip | None = None
        self._aimed: tuple[Floats, Floats, float] | None = None  # the eye, the target, and the narrowness

    def remove(self) -> None:
        self.let_go()
        self._root.remove()

    def let_go(self) -> None:
        if self._session.drag and self._session.drag.grip is self._grip:
            self._session.set(drag=None)
        self._grip = None

    def show(self, frame: Frame) -> None:
        session, source, moving = self._session, self._source, frame.moving()
        self._frame, chosen = frame, "collision" if session.shapes == "collision" else "visual"
        if chosen not in self._sets:
            visuals = source.collisions if chosen == "collision" else source.visuals
            self._sets[chosen] = Bodies(self._client.scene, f"{self._name}/{chosen}", source, visuals)
            for body in self._sets[chosen].bodies if source.is_live else ():
                self._listen_to(body)
        for name, bodies in self._sets.items():
            bodies.root.visible = name == chosen
        self._sets[chosen].show(moving, session.see_through or session.contacts)
        self._axes.show(self._poses(frame, moving) if session.frames else np.empty((0, 7)))
        if session.contacts and frame.contacts:
            self._contacts.show(frame.contacts["position"], frame.contacts["force"], CONTACT_LENGTH)
        else:
            self._contacts.hide()
        self._show_fields(frame)
        if not session.drag:  # or the body would carry the mouse along
            self._follow(moving)

    def _poses(self, frame: Frame, moving: Mapping[str, Floats]) -> Floats:
        """(n, 7): of the rigid bodies, and of all frames of the robots."""
        robots = {name for name, node in self._source.nodes.items() if FRAME_POSES.name in node.ports}
        rigid = (each for each in self._source.visuals if each.motion == "rigid")
        poses = [moving[each.name] for each in rigid if each.path[0] not in robots]
        poses += [frame.ports[name, FRAME_POSES.name][0] for name in sorted(robots)]
        return np.concatenate([np.empty((0, 7)), *poses])

    def _show_fields(self, frame: Frame) -> None:
        fields = frame.fields if self._session.fields else {}
        for name, (tails, vectors, _) in fields.items():
            if name not in self._fields:
                number = len(self._fields)
                look = f"{self._name}/field {number}", field_color(number), self._viewport
                self._fields[name] = Arrows(self._client.scene, *look)
            self._fields[name].show(tails, vectors, FIELD_LENGTH, FIELD_SHARE)
        for name in self._fields.keys() - fields.keys():
            self._fields[name].hide()

    def _follow(self, moving: Mapping[str, Floats]) -> None:
        """The scene moves, and not the camera, which stays the user's to turn."""
        self._shift = self._viewport.shift(moving) if self._session.follow else np.zeros(3)
        self._root.position = -self._viewport.scale * self._viewport.upright @ self._shift

    def _to_page(self, point: Floats) -> Floats:
        return self._viewport.upright @ self._viewport.scaled(point - self._shift)

    def _from_page(self, point: Any) -> Floats:
        viewport = self._viewport
        return np.asarray(np.array(point) @ viewport.upright / viewport.scale + viewport.center + self._shift)

    def aim(self, is_anew: bool = False) -> None:
        """Point the camera at the scene as it was first framed, or as it is now."""
        viewport, source = self._viewport, self._source
        if is_anew:
            moving = self._frame.moving()
            viewport = viewport_of(source.visuals, source.up, [moving], centers_of(moving))
        eye, target = (
            self._to_page(each + (not is_anew) * self._shift) for each in (viewport.eye, viewport.target)
        )
        self._back_off(eye, target, 1.0)

    def refit(self) -> None:
        """A page tells late that its panel has narrowed the view. A camera that was moved stays."""
        if self._aimed and self._aimed[2] != self._narrowness():
            camera = self._client.camera
            if np.allclose([camera.position, camera.look_at], self._aimed[:2], atol=1e-3):
                self._back_off(*self._aimed)

    def _narrowness(self) -> float:
        camera = self._client.camera
        return min(max(ASPECT * camera.image_height / max(camera.image_width, 1), 1.0), 3.0)

    def _back_off(self, eye: Floats, target: Floats, suited: float) -> None:
        """As far as this view needs, from an `eye` that `suited` a view of that narrowness."""
        narrowness = self._narrowness()
        self._aimed = target + narrowness / suited * (eye - target), target, narrowness
        self.look(*self._aimed[:2])

    def look(self, eye: Floats, target: Floats) -> None:
        """In the page's coordinates."""
        camera = self._client.camera
        camera.fov, camera.position, camera.look_at = 2.0 * math.atan(HALF_HEIGHT), eye, target

    def _listen_to(self, body: Body) -> None:
        @body.handle.on_click
        async def select(event: Any) -> None:
            eye, along = self._from_page(event.ray_origin), event.ray_direction @ self._viewport.upright
            self._session.set(selected=self._picked(body, event, lambda p: np.cross(p - eye, along)))

        @body.handle.on_drag("left", modifier="cmd/ctrl")
        async def pull(event: Any) -> None:
            start, target = self._from_page(event.start_position), self._from_page(event.end_position)
            if event.phase == "end" or not np.isfinite([start, target]).all():
                return self.let_go()
            if event.phase == "start":
                self._grip = Grip(self._picked(body, event, lambda p: p - start), start, self._frame)
            if self._grip and self._session.source is self._source:
                self._session.set(drag=Drag(self._grip, target))

    def _picked(self, body: Body, event: Any, offsets_of: Any) -> Selection:
        node, *below = body.visual.path
        if body.visual.motion == "deformable":
            return Selection(node, *body.nearest(lambda points: np.linalg.norm(offsets_of(points), axis=-1)))
        frames = self._source.nodes[node].frames
        copy = min(max(int(event.instance_index or 0), 0), len(body.visual.poses) - 1)
        return Selection(node, copy, frames.index(below[0]) if below and below[0] in frames else 0)
