"""The examples in the README, the manual and the docstrings all run."""

import doctest
import importlib
import os
import pkgutil
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import fastmix
from fastmix.cli.main import run

ROOT = Path(__file__).parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
MODULES = [
    module.name
    for module in pkgutil.walk_packages(fastmix.__path__, "fastmix.")
    if ">>>" in Path(module.module_finder.find_spec(module.name).origin).read_text(encoding="utf-8")
]


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("MPLBACKEND", "agg")
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    yield
    if pyplot := sys.modules.get("matplotlib.pyplot"):
        pyplot.close("all")


def blocks(page, languages):
    text = page.read_text(encoding="utf-8").replace("\\\n", " ")
    return re.findall(rf"^```({languages})\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def run_line(line):
    """A lone command runs in this process, which saves a second; anything else in a shell."""
    program, *arguments = shlex.split(line.removeprefix("uv run "), comments=True)
    if program == "fastmix" and "|" not in arguments:
        assert run(arguments) == 0, line
    elif program != "pytest":
        subprocess.run(["bash", "-o", "pipefail", "-c", line], check=True)


def anchors(page):
    headings = re.findall(r"^#+ (.+)", page.read_text(encoding="utf-8"), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", text.lower()).replace(" ", "-") for text in headings}


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    namespace = {"__name__": "__main__"}
    for language, code in blocks(page, "python|sh"):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
        else:
            for line in filter(None, code.splitlines()):
                run_line(line)


def test_the_readmes_commands_are_examples_that_run():
    [(_, shown)] = blocks(PAGES[0], "text")
    tested = {line for page in PAGES for _, code in blocks(page, "sh") for line in code.split("\n")}
    assert set(shown.splitlines()) <= tested


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    links = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)", page.read_text(encoding="utf-8"))
    for name, anchor in links:
        target = page.parent / (name or page.name)
        assert target.exists() and (not anchor or anchor in anchors(target)), (name, anchor)


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_recipe_for_r_runs():
    [recipe] = re.findall(r"```r\n(.*?)```", (ROOT / "docs/from-r.md").read_text("utf-8"), re.S)
    before = "results <- data.frame(pvalue = c(1:20 / 1e9, ppoints(500), NA), row.names = 11:531)"
    after = """stopifnot(is.logical(scored$call), scored$call[1:20], is.na(scored$call[521]))
        stopifnot(rownames(scored) == rownames(results))"""
    Path("recipe.R").write_text("\n".join([before, recipe, after]))
    subprocess.run(["Rscript", "recipe.R"], check=True)


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted > failed == 0
