"""The manual's snippets run."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

import mime_warp as mw
from mime_warp.cli.main import main
from mime_warp.graph.extensions import ENTRY_POINTS
from mime_warp.graph.namespaces import read_namespace

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
SNIPPETS = [
    pytest.param(language, text, id=f"{page.stem}-{number}")
    for page in PAGES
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


def fenced(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.S)


def commands_in(page):
    """Those set off by indentation. The fenced sweep of pipelines.md is run with the tests of sweeps."""
    lines = re.findall(r"^    mime-warp (.*)", page.read_text("utf-8"), re.M)
    return [shlex.split(line, comments=True) for line in lines]


@pytest.mark.parametrize("page", [page for page in PAGES if commands_in(page)], ids=lambda page: page.stem)
def test_a_pages_commands(page, tmp_path, monkeypatch):
    """They run in order, beside the first scene and what the page's Python writes, for two steps each."""
    monkeypatch.chdir(tmp_path)
    Path("scene.toml").write_text(fenced(ROOT / "docs" / "first-scene.md", "toml")[0])
    for words in commands_in(page):
        if words[0] in ("run", "check") and not Path(words[1]).exists():
            [maker] = [text for text in fenced(page, "python") if words[1] in text]
            exec(maker, {})
        is_long = words[0] == "run" and not {"--steps", "--duration"} & set(words)
        assert main(words + ["--steps", "2"] * is_long) == 0, words


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.stem)
def test_a_pages_links_lead_somewhere(page):
    for file, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", page.read_text("utf-8")):
        target = page.parent / file if file else page
        assert target.exists(), file
        if anchor:
            headings = re.findall(r"^#+ (.*)", target.read_text("utf-8"), re.M)
            assert anchor in [re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings]


def test_the_files_of_an_extension(tmp_path):
    page = (ROOT / "docs" / "extending.md").read_text("utf-8")
    packaging = page[page.index("## Packaging") : page.index("## The kind")]
    project, namespace = re.findall(r"^(?:    .*\n+)+", packaging, re.M)
    assert list(tomllib.loads(project)["project"]["entry-points"]) == [ENTRY_POINTS]
    (tmp_path / "heat.toml").write_text(namespace)
    assert read_namespace(tmp_path / "heat.toml")["heat.temperature"].units == "K"
