"""The `mime-warp` command."""
