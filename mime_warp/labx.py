"""Laboratory apparatus, written with the public extension API alone."""

from mime_warp import extend

extension = extend.Extension()
