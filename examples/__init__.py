"""Example scenes, listed and copied by `mime-warp example`."""
