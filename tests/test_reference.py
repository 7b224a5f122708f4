"""The manual's reference is that of today's code."""

import subprocess
import sys
from pathlib import Path

DOCS = Path(__file__).resolve().parents[1] / "docs"


def test_the_reference_is_current(tmp_path):
    written = tmp_path / "reference.md"  # by another process, since tests register kinds in this one
    subprocess.run([sys.executable, DOCS / "write_reference.py", written], check=True, timeout=120)
    assert (DOCS / "reference.md").read_text("utf-8") == written.read_text("utf-8"), "Run `make reference`."
