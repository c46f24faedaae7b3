"""Each constant of the default method earns its place: without it, a measurement fails."""

from functools import partial

import numpy as np
import pytest
from scipy import stats

import fastmix
from fastmix.models import screening
from fastmix.models.cdf import estimate as cdf
from fastmix.models.cdf import shapes
from fastmix.models.cdf import steps as cdf_steps
from fastmix.models.cells import Cells
from fastmix.models.problem import Problem
from fastmix.nulls import parse_null
from fastmix.tally.bins import Tally


def fits(rng, n, pi1, effects, alternative="greater"):
    """The errors of pi1 and of the local FDR, in 300 samples that are drawn as counts."""
    cells = Cells.of(Problem(Tally.of(np.arange(3.0)), parse_null("normal"), alternative))
    ends = np.concatenate([[-np.inf], cells.edges, [np.inf]])
    mass = (1 - pi1) * cells.mass + pi1 * np.mean([np.diff(each.cdf(ends)) for each in effects], 0)
    counts = rng.multinomial(n, mass / mass.sum(), 300).astype(float)
    pi0, null_ratios, _ = cdf_steps.fit_counts(cells, True, False, counts)
    lfdr = np.minimum(pi0[:, None] * null_ratios, 1)
    return 1 - pi0 - pi1, np.abs(lfdr - (1 - pi1) * cells.mass / mass) @ mass


def share_error(n, pi1, effects, rng):
    return np.sqrt(np.mean(fits(rng, n, pi1, [effects])[0] ** 2))


def lfdr_error(n, pi1, effects, alternative, rng):
    return fits(rng, n, pi1, effects, alternative)[1].mean()


def least_lfdr(z, **null):
    fit = fastmix.fit(z, alternative="greater", n_tests=len(z), **(null or {"null": "normal"}))
    return fit.score([z.max()]).lfdr[0]


def confident_in_correlated_nulls(rng):
    samples = 0.95 * rng.normal(size=(300, 50)).repeat(20, 1) + 0.312 * rng.normal(size=(300, 1000))
    return np.mean([least_lfdr(z) < 0.1 for z in samples])


def lfdr_of_a_small_strong_cluster(rng):
    return least_lfdr(np.append(rng.normal(size=5000), rng.normal(4.5, 0.2, 30)))


def lfdr_of_a_large_weak_cluster(rng):
    return least_lfdr(
        stats.norm.isf(np.append(rng.uniform(0, 1, 500), rng.uniform(0.03, 0.06, 500)))
    )


def lfdr_of_a_new_hit_after_no_signal(rng):
    return fastmix.fit(rng.normal(size=1000), null="normal").score([6.0]).lfdr[0]


def false_confidence_from_few_controls(rng):
    """The share of samples whose top rows get a local FDR below 0.2, though most are null."""
    samples = rng.normal(size=(100, 5000)) + 2.5 * (np.arange(5000) < 50)
    return np.mean([least_lfdr(z, control=rng.normal(size=250)) < 0.2 for z in samples])


def missed_by_intervals(rng):
    samples = rng.normal(size=(60, 20_000)) + 1.5 * (rng.random((60, 20_000)) < 0.1)
    results = [fastmix.fit(z, null="normal", alternative="greater") for z in samples]
    return np.mean([fit.bootstrap(64, rng=0).confidence_interval[1] < 0.1 for fit in results])


def band_short_of_certainty(rng):
    z = rng.normal(size=1000) + 4 * (np.arange(1000) < 200)
    fit = fastmix.fit(z, control=rng.normal(size=300), alternative="greater")
    return 1 - fit.bootstrap(64, rng=0).posterior_band.high[-1]


def sound_data_not_believed(rng):
    screenings = [fastmix.fit(p, null="pvalue").screening for p in rng.random((100, 300))]
    return np.mean([each.has_hump or each.top < 1 for each in screenings])


def signal_taken_for_a_hump(rng):
    z = np.append(rng.normal(size=14_000), rng.normal(1.3, 0.1, 6000))
    return float(fastmix.fit(z, null="normal", alternative="greater").screening.has_hump)


def slight_misfit_taken_for_a_hump(rng):
    z = np.arange(-6, 6, 0.001) + 1e-4 / 3
    counts = rng.poisson(1e6 * stats.norm.pdf(z, 0, 0.998))
    fit = fastmix.fit(z, counts=counts, null="normal", alternative="greater")
    return float(fit.screening.has_hump)


def lost_to_a_narrow_gap(rng):
    p = stats.norm.sf(rng.normal(size=20_000) + 2.5 * (np.arange(20_000) < 8000))
    try:
        return fastmix.fit(p[p < 0.99], null="pvalue").to_dict()["qvalue_pi0"] - 0.6
    except fastmix.InputError:
        return 1.0


N = stats.norm
NO_SIGNAL = partial(share_error, 2000, 0, N(3))
UNEVEN = partial(lfdr_error, 50_000, 0.3, [N(2), N(-4.5)], "two-sided")
# The module, the constant, a value that switches it off, the measurement, and its limit.
CASES = [
    (cdf_steps, "STRICTNESS", 0, NO_SIGNAL, 0.006),
    (cdf_steps, "PRICE", 0, NO_SIGNAL, 0.006),
    (cdf_steps, "PARAMETER", 1e-3, partial(lfdr_error, 2000, 0.1, [N(2.5)], "greater"), 0.012),
    (cdf_steps, "LEEWAY", np.inf, partial(share_error, 100, 0.5, stats.uniform()), 0.18),
    (
        cdf_steps,
        "STIFFNESS",
        1e-9,
        partial(lfdr_error, 2000, 0.2, [N(2.5), N(-2.5)], "two-sided"),
        0.022,
    ),
    (cdf_steps, "STIFFNESS", 1e12, UNEVEN, 0.03),
    (cdf_steps, "DOUBT", 1e-9, confident_in_correlated_nulls, 0.015),
    (cdf_steps, "SIMES_LEVEL", 1e-300, lfdr_of_a_small_strong_cluster, 0.01),
    (cdf_steps, "LARGEST_BLOCK", 1, lfdr_of_a_large_weak_cluster, 0.1),
    (cdf_steps, "UNSEEN_CONTROLS", 0, false_confidence_from_few_controls, 0.01),
    (cdf_steps, "LONE", 0, lfdr_of_a_new_hit_after_no_signal, 0.01),
    (shapes, "WEAKEST", 0.1, partial(share_error, 50_000, 0.4, N(2.5)), 0.005),
    (shapes, "WEAKEST_TWO_SIDED", 0.5, partial(share_error, 50_000, 0.1, N(2, 0.5)), 0.0029),
    (shapes, "WIDTHS", np.ones(5), partial(lfdr_error, 20_000, 0.2, [N(2, 0.5)], "greater"), 0.005),
    (cdf, "HIDDEN", 0, missed_by_intervals, 0.05),
    (cdf, "SPARSE", 0, band_short_of_certainty, 0.001),
    (screening, "LARGE", 0.051, signal_taken_for_a_hump, 0.5),
    (screening, "HUMP_ERRORS", 0.0, sound_data_not_believed, 0.05),
    (screening, "HUMP_HEIGHT", 0.0, slight_misfit_taken_for_a_hump, 0.5),
    (screening, "GAP_ROWS", 0, sound_data_not_believed, 0.05),
    (screening, "WIDE_GAP", 0, lost_to_a_narrow_gap, 0.05),
]


@pytest.fixture
def forget():
    """Clear what is cached from the constants, when called and after the test."""

    def clear():
        for cached in shapes._components, shapes.shapes, screening._windows:
            cached.cache_clear()

    yield clear
    clear()


@pytest.mark.parametrize(
    ("module", "name", "off", "measure", "limit"), CASES, ids=[case[1] for case in CASES]
)
def test_the_constant_is_needed(module, name, off, measure, limit, monkeypatch, forget):
    with_it = measure(np.random.default_rng(0))
    monkeypatch.setattr(module, name, off)
    forget()
    assert with_it < limit < measure(np.random.default_rng(0))
