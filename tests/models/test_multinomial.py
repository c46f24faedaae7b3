import pickle

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import stats

import fastmix
from fastmix import InputError
from fastmix.datasets import published as datasets
from fastmix.models.estimators import Multinomial
from fastmix.models.problem import Problem
from fastmix.nulls import Control, parse_null
from fastmix.tally.bins import Tally


def fit_multinomial(posed, **options):
    return Multinomial(**options)(posed)


def problem(y, null, alternative="greater"):
    sampled = isinstance(null, np.ndarray)
    null = Control(Tally.of(null.astype(float))) if sampled else parse_null(null)
    return Problem(Tally.of(y.astype(float)), null, alternative)


def published(table):
    return problem(*(np.repeat(table.levels, n) for n in (table.counts, table.control_counts)))


def mixture(rng, n, pi1, shift=4):
    return rng.normal(size=n) + shift * (rng.random(n) < pi1)


def naive(y, x, cells, literal):
    cuts = [np.sort(x)[-(-k * len(x) // cells) - 1] for k in range(1, cells)]
    f, h = (np.array([(sample <= cut).mean() for cut in [*cuts, np.inf]]) for sample in (x, y))
    if literal:
        f, h = np.diff(f, prepend=0), np.diff(h, prepend=0)
    return 1 - (h[f > 0] / f[f > 0]).min()


samples = st.lists(st.integers(-15, 15), min_size=2, max_size=40).map(np.array)


@given(samples, samples, st.integers(2, 12), st.booleans())
def test_equals_the_formula_in_either_direction(y, x, cells, literal):
    greater = fit_multinomial(problem(y, x), cells=cells, literal=literal)
    less = fit_multinomial(problem(-y, -x, "less"), cells=cells, literal=literal)
    assert greater.pi1 == pytest.approx(naive(y, x, cells, literal), abs=1e-12)
    assert less.pi1 == pytest.approx(greater.pi1, abs=1e-12)
    np.testing.assert_allclose(less.null_ratio(-1.0 * y), greater.null_ratio(1.0 * y))


@pytest.mark.parametrize(
    ("table", "options", "expected"),
    [
        (datasets.grain(), {}, 1 - 9 / 37),
        (datasets.grain(), {"literal": True, "cells": 3}, 1 - 9 / 37),
        (datasets.grain(), {"literal": True, "cells": 5}, 0.8),
        (datasets.grain(), {"literal": True, "cells": 94}, 1 - 1 / 9),
        *((datasets.malaria("wet"), {"literal": form}, 0.4774) for form in (False, True)),
        *((datasets.malaria("dry"), {"literal": form}, 0.5176) for form in (False, True)),
    ],
)
def test_published_tables(table, options, expected):
    assert fit_multinomial(published(table), **options).pi1 == pytest.approx(expected, abs=5e-5)


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
@pytest.mark.parametrize("sampled", [False, True])
@pytest.mark.parametrize("null", [stats.t(5), stats.poisson(2, loc=-3)], ids=["t", "poisson"])
def test_finds_the_share_and_its_side(null, sampled, alternative):
    rng, n = np.random.default_rng(0), 100_000
    shift = -30 if alternative == "less" else 30
    y = null.rvs(n, random_state=rng) + shift * (rng.random(n) < 0.3)
    given_null = null.rvs(n, random_state=rng) if sampled else null
    fit = fit_multinomial(problem(y, given_null, alternative))
    assert fit.pi1 == pytest.approx(0.3, abs=0.04)
    lfdr = (1 - fit.pi1) * fit.null_ratio(np.array([shift, -1.0, -shift / 10]))
    assert lfdr[0] < 0.3 and lfdr[1:].min() > 0.8


@pytest.mark.parametrize("alternative", ["greater", "two-sided"])
def test_null_data_rarely_give_a_large_share(alternative):
    draws = np.random.default_rng(1).normal(size=(500, 2, 1000))
    shares = np.array([fit_multinomial(problem(*draw, alternative)).pi1 for draw in draws])
    assert (shares > 0.3).mean() <= 0.02


@pytest.mark.parametrize("outlier", [1e12, -1e12, np.inf])
def test_an_outlier_among_the_controls_changes_little(outlier):
    rng = np.random.default_rng(2)
    y, x = mixture(rng, 50_000, 0.3), rng.normal(size=50_000)
    moved = fit_multinomial(problem(y, np.append(x, outlier))).pi1
    assert moved == pytest.approx(fit_multinomial(problem(y, x)).pi1, abs=0.002)


@pytest.mark.parametrize("alternative", ["greater", "less", "two-sided"])
def test_rounding_is_no_signal(alternative):
    y = np.random.default_rng(7).normal(size=200_000).round(1)
    assert fit_multinomial(problem(y, "normal", alternative)).pi1 < 0.025


def test_one_value_beyond_tied_controls_is_no_discovery():
    y, x = np.random.default_rng(3).integers(3, size=(2, 2000))
    fit = fit_multinomial(problem(np.append(y, 3), x))
    assert fit.pi1 < 0.1
    assert fit.null_ratio(np.arange(4.0)).min() > 0.8


@pytest.mark.parametrize("literal", [False, True])
def test_refitting_the_observed_counts_gives_the_estimate(literal):
    rng = np.random.default_rng(4)
    data = problem(mixture(rng, 900, 0.3), rng.normal(size=700), "two-sided")
    fit, points = fit_multinomial(data, literal=literal), np.linspace(-4, 4, 9)
    refitter = pickle.loads(pickle.dumps(fit.refitter(points)))
    counts = [sample.count_cells(refitter.edges)[None] for sample in (data.test, data.control)]
    posterior = 1 - np.minimum((1 - fit.pi1) * fit.null_ratio(points), 1)
    np.testing.assert_allclose(refitter.refit(*counts), [[fit.pi1, 0, *posterior]], atol=1e-12)
    assert refitter.refit(*(rows[:0] for rows in counts)).shape == (0, 11)


@pytest.mark.parametrize(
    ("pi1", "shift", "sampled"), [(0.25, 4, True), (0.05, 4, False), (0.8, 1, True)]
)
def test_interval_covers(pi1, shift, sampled):
    rng, intervals = np.random.default_rng(5), []
    for _ in range(200):
        null = {"control": rng.normal(size=2000)} if sampled else {"null": "normal"}
        fit = fastmix.fit(
            mixture(rng, 3000, pi1, shift), **null, alternative="greater", method="multinomial"
        )
        intervals.append(fit.bootstrap(200, rng=rng, threads=1).confidence_interval)
    low, high = np.transpose(intervals)
    assert ((low <= pi1) & (pi1 <= high)).mean() >= 0.92
    assert np.mean(high - low) < 0.3


def test_qvalues_are_the_default_methods():
    y = mixture(np.random.default_rng(6), 300, 0.3)
    fits = (fastmix.fit(y, null="normal", method=method) for method in ("cdf", "multinomial"))
    np.testing.assert_array_equal(*(fit.score(y).qvalue for fit in fits))


@pytest.mark.parametrize("cells", [1, 2.5, 10**9])
def test_bad_cells(cells):
    with pytest.raises(InputError, match="cells must be"):
        fit_multinomial(published(datasets.grain()), cells=cells)
