"""`mime-warp vocab`."""

import sys
import textwrap
from argparse import Namespace
from itertools import groupby

from mime_warp.graph.extensions import load_failures, vocabulary
from mime_warp.vocab import Entry


def main(options: Namespace) -> None:
    for (namespace, version), entries in groupby(vocabulary().values(), lambda e: (e.namespace, e.version)):
        print(f"Namespace {namespace}, version {version}\n")
        for entry in entries:
            print(f"  {entry.name}")
            for line in (_facts(entry), entry.description, *([f"Sign: {entry.sign}."] if entry.sign else [])):
                print(textwrap.fill(line, 100, initial_indent="    ", subsequent_indent="    "))
            print()
    sys.stderr.writelines(f"{failure}\n" for failure in load_failures())


def shape_of(entry: Entry) -> str:
    return "reserved" if entry.shape is None else " x ".join(map(str, entry.shape)) or "scalar"


def _facts(entry: Entry) -> str:
    shape = shape_of(entry)
    magnitude = "" if entry.magnitude is None else f" | typically {entry.magnitude:g}"
    return f"{entry.kind} | units: {entry.units or 'none'} | frame: {entry.frame} | shape: {shape}{magnitude}"
