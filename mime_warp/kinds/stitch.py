from mime_warp.kinds.base import Kind


class Stitch(Kind):
    kind = "stitch"
