"""The command line's commands and flags."""

import argparse
from importlib import import_module
from pathlib import Path


class _Version(argparse.Action):
    def __call__(self, parser: argparse.ArgumentParser, *_: object, **__: object) -> None:
        print("mime-warp", import_module("importlib.metadata").version("mime-warp"))
        parser.exit()


def make_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(
        prog="mime-warp",
        description="Bodies and magnetic fields, in contact that never intersects.",
        allow_abbrev=False,
    )
    parser.add_argument("--version", action=_Version, nargs=0, help="show the version and exit")
    commands = parser.add_subparsers(dest="command", required=True, metavar="COMMAND")

    def command(name: str, purpose: str) -> argparse.ArgumentParser:
        return commands.add_parser(
            name, help=purpose, description=f"{purpose[0].upper()}{purpose[1:]}.", allow_abbrev=False
        )

    run = command("run", "simulate a scene, and write what happened")
    check = command(
        "check", "show a scene's wiring, derived settings and notes, or all that is wrong with it"
    )
    sweep = command("sweep", "run a scene at every combination of some settings, and write one table")
    view = command("view", "show a scene in a browser as it runs, or play a recorded stage")
    for each in (run, check, sweep, view):
        each.add_argument(
            "scene",
            type=Path,
            metavar="SCENE",
            help="a .toml or .json scene file, a RigWorks .rig, .rigz or .json, or a URDF, MJCF or USD file",
        )
        each.add_argument(
            "--set",
            action="append",
            default=[],
            metavar="PATH=VALUE",
            help="as in nodes.ball.density=500; repeatable",
        )
    check.add_argument("--graphviz", type=Path, metavar="OUT.dot|.gv", help="write the wiring as a graph")
    run.add_argument("-o", "--output", type=Path, metavar="OUT.usda|.usdc|.usdz", help="a USD stage")
    run.add_argument(
        "--ports",
        type=Path,
        action="append",
        default=[],
        metavar="OUT.npz|.csv|.mcap",
        help="the recorded ports; repeatable",
    )
    run.add_argument(
        "--arrows",
        action="append",
        default=[],
        metavar="[NODE/]PORT",
        help="draw a field or contact.wrench in the stage; repeatable",
    )
    run.add_argument("--report", type=Path, metavar="OUT.json", help="timings, iteration counts and notes")
    run.add_argument(
        "--preview", type=Path, metavar="OUT.png|.gif", help="a picture of the end, or an animation"
    )
    run.add_argument(
        "--checkpoint", type=Path, metavar="FILE", help="save the run every minute, and when it ends"
    )
    run.add_argument("--checkpoint-every", type=int, metavar="N", help="every N steps instead")
    run.add_argument("--resume", type=Path, metavar="FILE", help="go on from a checkpoint")
    for length in (run.add_mutually_exclusive_group(), sweep.add_mutually_exclusive_group()):
        length.add_argument("--steps", type=int, metavar="N", help="in place of the scene's duration")
        length.add_argument("--duration", type=float, metavar="S", help="in seconds, in place of the scene's")
    view.add_argument("--host", default="127.0.0.1", help="where to listen; by default, only on this machine")
    view.add_argument("--port", type=int, metavar="N", help="by default, the first free one from 8080 up")
    view.add_argument("--paused", action="store_true", help="wait for Play")
    for each in (run, view):
        each.add_argument(
            "--device", default="auto", metavar="auto|cpu|cuda[:N]", help="auto takes CUDA for a large scene"
        )
        each.add_argument(
            "--worlds", type=int, default=1, metavar="N", help="independent copies of the scene"
        )
        each.add_argument(
            "--threads", type=int, metavar="N", help="on the CPU, at most; by default one for each core"
        )
    run.add_argument("--stages", action="store_true", help="break the report's time down by stage")

    _add_sweep_options(sweep)

    plot = command("plot", "draw recorded ports against time")
    plot.add_argument("file", type=Path, metavar="RUN.npz", help="from run --ports")
    plot.add_argument(
        "names", nargs="*", metavar="NAME", help="as in ball, body.pose or ball/body.pose.z; all by default"
    )
    plot.add_argument(
        "-o", "--output", type=Path, metavar="OUT.png|.svg|.pdf", help="RUN.ports.png by default"
    )
    plot.add_argument("--world", type=int, default=0, metavar="N", help="the first by default")
    plot.add_argument("--copy", type=int, metavar="N", help="several by default")

    inspect = command("inspect", "describe a mesh, or a URDF or MJCF file")
    inspect.add_argument("file", type=Path, metavar="FILE")
    inspect.add_argument("--json", action="store_true", help="as JSON")
    command("doctor", "list the devices, and check and time short scenes on them").add_argument(
        "--device", metavar="cpu|cuda[:N]", help="the one to hold against the CPU; by default each GPU"
    )
    command("vocab", "list the names that ports may have")
    command("kinds", "list the kinds of node, or describe one").add_argument(
        "kind", nargs="?", metavar="KIND"
    )
    example = command("example", "list the examples, or copy one into a folder")
    example.add_argument("name", nargs="?", metavar="NAME")
    example.add_argument("folder", nargs="?", type=Path, default=Path(), metavar="DIR")
    return parser


def _add_sweep_options(sweep: argparse.ArgumentParser) -> None:
    sweep.add_argument("-o", "--output", type=Path, required=True, metavar="OUT.csv", help="the table")
    sweep.add_argument(
        "--vary",
        action="append",
        required=True,
        metavar="PATH=VALUES",
        help="as in nodes.ball.density=500,1000, or =first:last:count; repeatable",
    )
    sweep.add_argument(
        "--measure",
        action="append",
        default=[],
        metavar="NODE/PORT[:mean|:min|:max]",
        help="repeatable; by default, the recorded ports at the end",
    )
    sweep.add_argument("--device", default="cpu", metavar="auto|cpu|cuda[:N]", help="by default, cpu")
    sweep.add_argument("--worlds", type=int, default=64, metavar="N", help="the most points in a batch")
    sweep.add_argument("--threads", type=int, metavar="N", help="for each batch; by default, its share")
    place = sweep.add_mutually_exclusive_group()
    place.add_argument("--processes", type=int, metavar="N", help="by default, one for each core")
    place.add_argument("--ray", metavar="ADDRESS", help="run on a Ray cluster: HOST:PORT, or auto")
