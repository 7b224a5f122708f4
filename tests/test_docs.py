"""The manual's snippets run."""

import re
import runpy
from pathlib import Path

import pytest

import mime_warp as mw

ROOT = Path(__file__).resolve().parents[1]
SNIPPETS = [
    pytest.param(language, text, id=f"{page.stem}-{number}")
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, (language, text) in enumerate(
        re.findall(r"```(python|toml)\n(.*?)```", page.read_text("utf-8"), re.S)
    )
]


@pytest.mark.parametrize(("language", "text"), SNIPPETS)
def test_a_snippet(language, text, tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    if language == "python":
        Path("snippet.py").write_text(text)  # Warp reads a kernel's source from its file
        runpy.run_path("snippet.py")
        assert capsys.readouterr().out
    else:
        Path("scene.toml").write_text(text)
        assert mw.load("scene.toml").check() == []
