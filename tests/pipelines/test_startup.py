import subprocess
import sys

import pytest

SCRIPT = """
import sys
before = set(sys.modules)
from mime_warp.cli.main import main
try:
    main(sys.argv[1:])
finally:
    print(*{name.split(".")[0] for name in set(sys.modules) - before}, file=sys.stderr)
"""


@pytest.mark.parametrize("arguments", [["--help"], ["sweep", "--help"]])
def test_help_imports_only_the_standard_library(arguments):
    done = subprocess.run(
        [sys.executable, "-c", SCRIPT, *arguments], capture_output=True, text=True, check=True
    )
    assert "usage: mime-warp" in done.stdout
    assert set(done.stderr.split()) - sys.stdlib_module_names == {"mime_warp"}
