"""The HTML report, read back with a parser."""

import base64
import subprocess
import sys
from dataclasses import replace
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib
import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmix
from fastmix.plots import write_report
from fastmix.plots.report import groups_page

Z = fastmix.simulate(3000, pi1=0.2, rng=0).z
P = 2 * stats.norm.sf(np.abs(Z))
MARKUP = """<script>"a" & 'b'</script> $x^$ 肝"""


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.addresses, self.texts, self.rows, self.images = [], [], [], [], []
        self.in_cell = False
        self.feed(path.read_text(encoding="utf-8"))
        self.text = "\n".join(self.texts)

    def handle_starttag(self, tag, attrs):
        self.tags.append(tag)
        self.addresses += [value for name, value in attrs if name in ("src", "href")]
        if tag == "img":
            self.images.append(base64.b64decode(dict(attrs)["src"].partition(",")[2]))
        elif tag == "tr":
            self.rows.append([])
        elif tag == "td":
            self.rows[-1].append("")
            self.in_cell = True

    def handle_endtag(self, tag):
        self.in_cell &= tag != "td"

    def handle_data(self, data):
        self.texts.append(data)
        if self.in_cell:
            self.rows[-1][-1] += data

    def row(self, name):
        return next(row[1:] for row in self.rows if row[:1] == [name])


@pytest.fixture
def report(tmp_path):
    def write(fit, bootstrap=None, **options):
        write_report(fit, tmp_path / "report.html", bootstrap, **options)
        return Page(tmp_path / "report.html")

    return write


def test_one_fit_with_a_bootstrap(report):
    fit = fastmix.fit(np.append(Z, np.nan), null="normal")
    bootstrap = replace(fit.bootstrap(100, rng=0), n_failed=3, notes=(MARKUP,))
    page = report(fit, bootstrap, title=f"{MARKUP}\udcff.csv")

    assert f"{fit.pi1:.1%}" in page.texts
    assert page.row("Rows with a missing value")[0] == "1"
    assert page.row("pi1")[1] == "{:.4g} to {:.4g}".format(*bootstrap.confidence_interval)
    assert "3 of 103 resamples could not be refitted" in page.text
    assert {MARKUP, rf"{MARKUP}\udcff.csv"} <= set(page.texts)
    assert "script" not in page.tags

    assert len(page.images) == 5
    assert all(ElementTree.fromstring(image).tag.endswith("svg") for image in page.images)
    assert b"95% bootstrap band" in page.images[3]
    assert all(address.startswith("data:") for address in page.addresses)
    assert "url(" not in page.text


def test_discoveries_are_those_of_benjamini_and_hochberg(report):
    page = report(fastmix.fit(Z, null="normal", pi0=1))
    for name, level in (("1%", 0.01), ("5%", 0.05), ("10%", 0.1)):
        called = stats.false_discovery_control(P) <= level
        z = Z[called]
        limits = f"≤\xa0{z[z < 0].max():.4g} or ≥\xa0{z[z > 0].min():.4g}"
        assert page.row(name) == [str(called.sum()), f"{P[called].max():.3g}", limits]
    assert "as fixed by you" in page.text


def test_filtered_input_shows_its_notes_first_and_no_calls(report):
    fit = fastmix.fit(P[P < 0.01], null="pvalue")
    page = report(fit)
    assert "looks filtered" in fit.notes[0]
    assert all(page.texts.index(note) < page.texts.index("Checks") for note in fit.notes)
    assert "Unknown" in page.texts
    assert "Discoveries" not in page.texts
    assert len(page.images) == 3


def test_a_rejected_tilt_model_is_a_note(report):
    z = np.append(np.random.default_rng(0).normal(size=3000), np.linspace(1.5, 2, 1000))
    fit = fastmix.fit(z, null="normal", alternative="greater", method="mle")
    page = report(fit, goodness_of_fit=fit.goodness_of_fit(39, rng=0))
    assert "The data contradict the tilt model (p = 0.025)" in page.text
    assert page.row("Goodness of fit")[0].endswith("p = 0.025")
    assert float(page.row("beta")[0]) == pytest.approx(fit.beta, rel=1e-3)


def test_groups(report):
    frame = pd.DataFrame({"p": np.append(P, [np.nan] * 2), "g": [MARKUP] * 3000 + ["<i>"] * 2})
    fits = fastmix.fit(frame, column="p", null="pvalue", by="g")
    bootstrap = fits[MARKUP].bootstrap(50, rng=0)
    page = report(fits, {MARKUP: bootstrap})
    n, share, interval, _, found, *_ = page.row(MARKUP)
    assert (n, share) == ("3,000", f"{fits[MARKUP].pi1:.1%}")
    assert interval == "{:.1%} to {:.1%}".format(*bootstrap.confidence_interval)
    assert int(found) == (fits[MARKUP].score(P).qvalue <= 0.05).sum()
    assert page.row("<i>") == ["there are no statistics to fit: all 2 are missing"]
    assert not {"script", "i"} & set(page.tags)
    assert len(page.images) == 4


def test_many_groups_are_all_listed_and_few_plotted(report, monkeypatch):
    monkeypatch.setattr(groups_page, "GROUPS_PLOTTED", 2)
    group = np.arange(700).repeat(40)
    p = np.tile(np.arange(0.5, 40) / 40, 700)
    p[(group == 650) & (p < 0.3)] *= 1e-9
    p[(group % 100 == 7) & (p > 0.7)] = 1
    p[group % 5 == 1] = np.nan
    fits = fastmix.fit(pd.DataFrame({"p": p, "g": group}), column="p", null="pvalue", by="g")
    page = report(fits)
    assert {row[0] for row in page.rows if row and row[0].isdigit()} == set(map(str, range(700)))
    assert [text for text in page.texts if text.startswith("Group ")] == ["Group 7", "Group 650"]
    assert len(page.images) == 1 + 2 * 2
    assert "Not fitted: 1 (and likewise 139 more): there are no statistics" in page.text
    assert "7 (and likewise 6 more): There is a spike at p = 1" in page.text


def test_location(report):
    page = report(fastmix.fit_location(fastmix.datasets.faithful()))
    assert {"at 54", "35.2% of the values", "at 80", "64.8% of the values"} <= set(page.texts)
    assert page.row("Variance")[0] == "30.66"
    assert page.row("Search")[0] == "certified"
    assert len(page.images) == 3


def test_the_users_settings_neither_apply_nor_change(tmp_path):
    fit = fastmix.fit_location(fastmix.datasets.faithful(), k=1)
    write_report(fit, tmp_path / "plain.html")
    with matplotlib.rc_context({"text.usetex": True, "font.size": 30, "axes.facecolor": "black"}):
        before = matplotlib.rcParams.copy()
        write_report(fit, tmp_path / "styled.html")
        assert dict.items(matplotlib.rcParams) == dict.items(before)
    assert (tmp_path / "plain.html").read_bytes() == (tmp_path / "styled.html").read_bytes()


def test_the_command_needs_neither_a_screen_nor_pyplot(tmp_path):
    fastmix.simulate(500).write(tmp_path / "z.csv")
    script = """
import os, sys
os.environ["MPLBACKEND"] = "qtagg"
import fastmix.plots
from fastmix.cli.main import run
assert "matplotlib" not in sys.modules
assert run("fit z.csv --column z --null normal --report z.html".split()) == 0
assert "matplotlib.pyplot" not in sys.modules
assert sys.modules["matplotlib"].rcParams["backend"] == "qtagg"
"""
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, check=True)
    assert len(Page(tmp_path / "z.html").images) == 4


def test_failures_leave_an_older_report_intact(tmp_path, monkeypatch):
    path, fit = tmp_path / "report.html", fastmix.fit(Z, null="normal")
    path.write_text("older")
    with pytest.raises(fastmix.InputError, match="one bootstrap for one fit"):
        write_report(fit, path, {})
    with pytest.raises(fastmix.InputError, match="no report for a dict"):
        write_report(fit.to_dict(), path)
    with pytest.raises(fastmix.InputError, match="does not exist"):
        write_report(fit, tmp_path / "absent" / "report.html")
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    for draw in (fit.plot, lambda: write_report(fit, path)):
        with pytest.raises(fastmix.InputError, match="'plot' extra"):
            draw()
    assert [(file.name, file.read_text()) for file in tmp_path.iterdir()] == [(path.name, "older")]
