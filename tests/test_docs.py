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


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page):
    namespace = {}
    text = page.read_text(encoding="utf-8")
    for language, code in re.findall(r"^```(python|sh)\n(.*?)^```", text, re.DOTALL | re.MULTILINE):
        if language == "python":
            exec(compile(code, page.name, "exec"), namespace)
            continue
        for line in re.findall(
            r"^(?:uv run )?fastmix (.*)", code.replace("\\\n", " "), re.MULTILINE
        ):
            assert run(shlex.split(line, comments=True)) == 0, line


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


@pytest.mark.skipif(not shutil.which("Rscript"), reason="needs R")
def test_the_recipe_for_r_runs(monkeypatch):
    [recipe] = re.findall(r"```r\n(.*?)```", (ROOT / "docs/from-r.md").read_text("utf-8"), re.S)
    before = "results <- data.frame(pvalue = c(1:20 / 1e9, ppoints(500), NA), row.names = 11:531)"
    after = """stopifnot(is.logical(scored$call), scored$call[1:20], is.na(scored$call[521]))
        stopifnot(rownames(scored) == rownames(results))"""
    Path("recipe.R").write_text("\n".join([before, recipe, after]))
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=os.pathsep)
    subprocess.run(["Rscript", "recipe.R"], check=True)


@pytest.mark.parametrize("module", MODULES)
def test_docstrings(module):
    failed, attempted = doctest.testmod(importlib.import_module(module))
    assert attempted > failed == 0
