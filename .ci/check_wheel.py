"""Builds the wheel, and uses it from a new environment outside the checkout.

That environment borrows this one's other packages, which is quick. With --fresh it downloads its own, and a
second one installs from the repository's git URL.
"""

import os
import shutil
import subprocess
import sys
import sysconfig
import tempfile
import venv
import zipfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
INSIDE_THE_PACKAGE = ("assets", "examples", "kernels", "vocab")
PIP = (sys.executable, "-m", "pip", "--quiet", "--disable-pip-version-check")


def run(*command: str | Path, folder: Path) -> str:
    environment = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    return subprocess.run(
        command, cwd=folder, env=environment, check=True, stdout=subprocess.PIPE
    ).stdout.decode()


def sources() -> list[str]:
    files = (file for folder in ("mime_warp", *INSIDE_THE_PACKAGE) for file in (ROOT / folder).rglob("[!.]*"))
    names = [file.relative_to(ROOT).as_posix() for file in files if file.is_file() and file.suffix != ".pyc"]
    return ["pyproject.toml", "README.md", "LICENSE", *names]


def build_wheel(scratch: Path) -> Path:
    """From a copy, since what an earlier build left behind would hide a file that is not declared."""
    for name in sources():
        (scratch / "source" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, scratch / "source" / name)
    run(*PIP, "wheel", "--no-deps", "--wheel-dir", scratch, scratch / "source", folder=scratch)
    return next(scratch.glob("*.whl"))


def check_contents(wheel: Path) -> None:
    names = (f"mime_warp/{name}" if name.split("/")[0] in INSIDE_THE_PACKAGE else name for name in sources())
    with zipfile.ZipFile(wheel) as archive:
        missing = {name for name in names if name.startswith("mime_warp/")} - set(archive.namelist())
    if missing:
        sys.exit(f"The wheel lacks {', '.join(sorted(missing))}. See [tool.setuptools] in pyproject.toml.")


def check_in_use(requirement: str | Path, folder: Path, is_fresh: bool) -> None:
    home = folder / "venv"
    venv.create(home, symlinks=os.name != "nt")
    paths = sysconfig.get_paths("venv", vars={"base": home, "platbase": home})
    python, command = Path(paths["scripts"], "python"), Path(paths["scripts"], "mime-warp")
    run(*PIP, "--python", python, "install", *([] if is_fresh else ["--no-deps"]), requirement, folder=folder)
    if not is_fresh:  # a folder that is added so has its own .pth files unread, the editable install's too
        Path(paths["purelib"], "borrowed.pth").write_text(sysconfig.get_path("purelib"))
    place = run(python, "-c", "import mime_warp; print(mime_warp.__file__)", folder=folder)
    if not Path(place.strip()).resolve().is_relative_to(home.resolve()):
        sys.exit(f"The new environment took mime_warp from {place}")
    run(command, "vocab", folder=folder)
    run(command, "example", "screw", folder=folder)
    run(
        command, "run", "screw.toml", "--steps", "10", "-o", "out.usdc", "--preview", "out.png", folder=folder
    )
    for output in ("out.usdc", "out.png"):
        if not (folder / output).stat().st_size:
            sys.exit(f"{output} is empty.")
    print(f"{requirement} works.")


def main() -> None:
    is_fresh = "--fresh" in sys.argv[1:]
    with tempfile.TemporaryDirectory() as scratch:
        wheel = build_wheel(Path(scratch))
        check_contents(wheel)
        check_in_use(wheel, Path(scratch, "from_wheel"), is_fresh)
        if is_fresh:
            check_in_use(f"git+{ROOT.as_uri()}", Path(scratch, "from_git"), is_fresh)


if __name__ == "__main__":
    main()
