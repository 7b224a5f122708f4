from mime_warp.kinds.base import Kind


class Rod(Kind):
    kind = "rod"
