"""Asks the CPU for the next world's links while it works on this one."""

import warp as wp

from mime_warp.kernels.base.prefetch import fetch
from mime_warp.kernels.chains.model import Chains, Mechanism


@wp.func(inline=True)
def fetch_next_world(chains: wp.ref[Chains], own: Mechanism, world: int, with_frames: bool) -> None:
    worlds = chains.mechanisms.shape[0]
    if own.index == 0 and world + 1 < worlds:
        fetch(chains.start_poses[world + 1], 0, chains.start_poses.shape[1])
        fetch(chains.axes[world + 1], 0, chains.axes.shape[1])
        if with_frames:
            frames = chains.ports.frame_poses.shape[0] // worlds
            fetch(chains.ports.frame_poses, (world + 1) * frames, frames)
            fetch(chains.ports.frame_spins, (world + 1) * frames, frames)
