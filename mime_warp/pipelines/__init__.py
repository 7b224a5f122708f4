"""Scenes within other tools. `mime_warp.pipelines.gym` is public, and the rest serves `mime-warp sweep`."""
