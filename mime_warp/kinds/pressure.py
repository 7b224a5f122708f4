from mime_warp.kinds.base import Kind


class Pressure(Kind):
    kind = "pressure"
