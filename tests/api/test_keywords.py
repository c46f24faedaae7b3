"""What editors and type checkers see."""

import inspect
import re
from dataclasses import fields
from pathlib import Path

import pytest

import fastmix
from fastmix.api.options import FitOptions
from fastmix.models.estimators import OPTIONS
from fastmix.passes.selection import Selection

PROGRAM = """
from typing import assert_type

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

import fastmix

class Frame: ...

z = fastmix.simulate(1000).z
fit = fastmix.fit(z, null="normal", monotone=False)
assert_type(fit, fastmix.Fit)
assert_type(fit.pi1, float)
assert_type(fit.score(z).qvalue, NDArray[np.float64])
assert_type(fit.annotate(Frame(), prefix="x"), Frame)
assert_type(fit.bootstrap(100).confidence_interval, tuple[float, float])
assert_type(fastmix.fit(z, null="normal", method="mle").beta, float)
fits = fastmix.score("in.csv", "out.csv", column="z", null="normal", by="g", keep="qvalue<0.1")
assert_type(fits["liver"], fastmix.Fit)
assert_type(fastmix.compare(fit, fit).difference, float)
assert_type(fastmix.fit_location(z).k, int)
assert_type(fastmix.datasets.faithful(), NDArray[np.float64])
fit.pi_1  # wrong
fit.beta  # wrong
fastmix.fit(z, nul="normal")  # wrong
fastmix.score("in.csv", "out.csv", null="normal", prefx="x")  # wrong
fastmix.fit(z, null="normal", pi0="1")  # wrong
fastmix.fitt  # wrong
"""


def test_a_type_checker_finds_the_mistakes_and_only_them(tmp_path, monkeypatch):
    mypy = pytest.importorskip("mypy.api")
    (program := tmp_path / "program.py").write_text(PROGRAM)
    monkeypatch.chdir(Path(fastmix.__file__).parents[1])  # Shares the cache of the source's check.
    printed = mypy.run([str(program)])[0]
    wrong = {str(i) for i, line in enumerate(PROGRAM.split("\n"), 1) if "# wrong" in line}
    assert set(re.findall(r"program.py:(\d+): error", printed)) == wrong, printed


def test_every_public_name_exists():
    assert {"fit", "score", "compare", "study", "TiltFit"} < set(fastmix.__all__)
    assert all(getattr(fastmix, name) for name in fastmix.__all__)


def test_each_option_is_a_keyword():
    derived = {"valid_range", "matrix", "several", "raw", "lowest_wins", "losers", "column", "by"}
    declared = {*OPTIONS, *(field.name for field in fields(Selection))} - derived
    assert declared <= FitOptions.__annotations__.keys()
    assert declared <= inspect.signature(fastmix.score).parameters.keys()


@pytest.mark.parametrize("call", [fastmix.fit, lambda x, **o: fastmix.score(x, "out.csv", **o)])
def test_a_mistyped_keyword_says_so(call):
    with pytest.raises(TypeError, match="no keyword 'nul'; did you mean 'null'"):
        call("in.csv", nul="normal")


def test_only_a_tilt_has_its_members():
    z = fastmix.simulate(2_000).z
    assert not hasattr(fastmix.fit(z, null="normal"), "beta")
    assert fastmix.fit(z, null="normal", method="mle").beta > 2
