"""False discoveries, power and calibration, where the truth is known."""

from contextlib import suppress

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import fastmix
from bench.covariate_panel import CASES, PANEL, oracle, two_sided
from bench.covariates import LEVEL, one
from fastmix import InputError
from tests import naive_covariates


def means(name, n, repetitions):
    runs = np.array([one(name, n, repetition) for repetition in range(repetitions)])
    assert np.isnan(runs[:, 0]).mean() <= 0.07  # Long blocks look dependent in 3% of samples.
    return np.nanmean(runs, axis=0), np.nanstd(runs[:, 0]) / np.sqrt(repetitions)


@pytest.mark.parametrize("name", CASES)
def test_the_fdr_holds(name):
    (fdr, *_), error = means(name, 1000, 30)
    assert fdr <= LEVEL + 3 * max(error, 0.003)


@pytest.mark.parametrize(
    "name",
    ["blocks, no signal", "30 categories, blocks, no signal", "either side, blocks, no signal"],
)
def test_correlated_neighbours_are_not_taken_for_signal(name):
    """A model that learns from a stratum's own rows, with no guard, has an FDR of 0.4 or more."""
    assert means(name, 3000, 150)[0][0] <= 0.16


@pytest.mark.parametrize("name", [name for name in PANEL if "no signal" not in name])
def test_it_finds_nearly_what_the_oracle_does(name):
    (_, _, hits, plain, best, error, plain_error), _ = means(name, 20_000, 6)
    assert hits >= 0.95 * best
    assert hits >= 0.99 * plain
    assert error <= plain_error + 0.002


def test_the_direction_finds_two_fifths_more():
    found = np.zeros(3)
    for repetition in range(8):
        z, _, options, non_null, lfdr = CASES["all up"].draw("all up", 20_000, repetition)
        fit = fastmix.fit(z, **options)
        lists = fit.score(z).qvalue <= 0.05, fit.plain.score(z).qvalue <= 0.05, oracle(lfdr, 0.05)
        found += [(each & non_null).sum() for each in lists]
    assert found[0] >= 1.4 * found[1]
    assert found[0] >= 0.97 * found[2]


@pytest.mark.parametrize("name", ["useless", "up and down"])
def test_what_is_useless_changes_no_score(name):
    values, x, options, *_ = CASES[name].draw(name, 20_000, 0)
    fit = fastmix.fit(values, covariate=x, **options)
    plain = fastmix.fit(values, null=options["null"]).score(values)
    for column, scores in fit.score(values, covariate=x).items():
        np.testing.assert_array_equal(scores, plain[column])
    assert "ignore" in repr(fit)


def test_qvalues_are_those_of_the_formula():
    p, x, *_ = CASES["share rises"].draw("share rises", 4000, 0)
    fit = fastmix.fit(p, null="pvalue", covariate=x)
    rule, (axis,) = fit.stratified, fit.counted.axes
    evidence, ends = rule.evidence[:, 0], rule.pvalues.ravel()
    levels = np.unique(evidence[rule.counts[:, 0] > 0])[::-1]
    thresholds = np.array([(ends * (evidence >= level)).max(axis=1) for level in levels])
    expected = naive_covariates.qvalues(p, axis.locator.edges.searchsorted(x), thresholds)
    found = fit.score(p, covariate=x).qvalue
    # The rows in the cell at 1/2 count as above it, and the least q-values are held up.
    compared = (expected > 0.01) & (expected < 0.5)
    assert (found >= expected * (1 - 1e-9))[compared].all()
    np.testing.assert_allclose(found[compared], expected[compared], rtol=0.06)


def test_a_null_that_drifts_is_followed_by_its_controls():
    name = "controls that drift"
    (fdr, _, hits, plain, *_), _ = means(name, 20_000, 4)
    assert fdr < 0.115
    assert hits > 1.3 * plain


def test_the_local_fdr_is_calibrated():
    p, x, options, non_null, _ = CASES["bump"].draw("bump", 100_000, 0)
    lfdr = fastmix.fit(p, covariate=x, **options).score(p, covariate=x).lfdr
    for low, high in (0, 0.1), (0.1, 0.3), (0.3, 0.7), (0.7, 1):
        rows = (low < lfdr) & (lfdr <= high)
        assert (~non_null[rows]).mean() == pytest.approx(lfdr[rows].mean(), abs=0.03)


DEPENDENT = {
    "fold change": lambda z, se: z * se,
    "absolute fold change": lambda z, se: np.abs(z * se),
    "adjusted p-value": lambda z, se: stats.false_discovery_control(two_sided(z)),
    "statistic": lambda z, se: z,
    "whether significant": lambda z, se: np.abs(z) > 2,
    "up or down": lambda z, se: np.select([z > 2, z < -2], ["up", "down"], "neither"),
    "class of fold change": lambda z, se: np.where(np.abs(z * se) > 1, "large", "small"),
}


@pytest.mark.parametrize("share", [0, 0.1])
@pytest.mark.parametrize("name", DEPENDENT)
def test_a_covariate_that_depends_on_the_statistic_is_refused(name, share):
    rng = np.random.default_rng(0)
    z = rng.normal(size=5000) + 3 * (rng.random(5000) < share)
    x = DEPENDENT[name](z, rng.lognormal(0, 0.8, 5000))
    for values, null in (z, "normal"), (two_sided(z), "pvalue"):
        with pytest.raises(InputError, match="depends on the statistic"):
            fastmix.fit(values, null=null, covariate=x)
    with pytest.raises(InputError, match="covariate 2 depends"):
        fastmix.fit(z, null="normal", covariate=[rng.random(5000), x])


def test_one_sided_tests_with_a_stratum_of_weak_signal_are_not_refused():
    rng = np.random.default_rng(0)
    x = rng.random(50_000)
    p = special.ndtr(-rng.normal(1.0 * (x > 0.85)))
    assert fastmix.fit(p, null="pvalue", covariate=x).discoveries(0.2).count > 1000


@pytest.mark.parametrize(
    ("name", "column", "least"),
    [
        ("airway", "log_mean", 5900),
        ("bottomly", "log_mean", 2140),
        ("pasilla", "log_mean", 850),
        ("proteomics", "peptides", 375),
        ("estrogen", "rank_high", 950),
    ],
)
def test_public_data(shared_data, name, column, least):
    fit = fastmix.fit(shared_data / f"{name}_p.csv.gz", column="p", null="pvalue", covariate=column)
    assert fit.discoveries(0.1).count >= least


@pytest.mark.parametrize(
    ("name", "sep", "column", "sound", "unsound"),
    [
        ("deseq2_results.csv", ",", "pvalue", "baseMean", ["log2FoldChange", "stat", "padj"]),
        ("limma_toptable.tsv", "\t", "P.Value", "AveExpr", ["logFC", "t", "adj.P.Val", "B"]),
        ("edger_toptags.txt", r"\s+", "PValue", "logCPM", ["logFC", "F", "FDR"]),
        ("gtex_Tissue_1.fastqtl.gz", "\t", "pval_nominal", "tss_distance", ["slope"]),
    ],
)
def test_the_columns_of_real_tables(shared_data, name, sep, column, sound, unsound):
    table, given = pd.read_csv(shared_data / name, sep=sep), {"column": column, "null": "pvalue"}
    assert f"{sound!r} as the covariate" in repr(fastmix.fit(shared_data / name, **given))
    assert "Tip" not in repr(fastmix.fit(table, covariate=sound, **given))
    for covariate in unsound:
        with pytest.raises(InputError, match=f"{covariate}' depends on the statistic"):
            fastmix.fit(table, covariate=covariate, **given)


@pytest.mark.parametrize("as_text", [False, True])
def test_blocks_that_span_many_strata_are_not_taken_for_signal(as_text):
    """Leaving out only the nearest strata, or trusting each category, gives 0.33 to 0.43."""
    rng, block, shares = np.random.default_rng(0), np.arange(20_000) // 1000, []
    x = np.char.add("c", block.astype(str)) if as_text else np.arange(20_000)
    for _ in range(25):
        non_null = rng.random(20_000) < 0.01
        p = two_sided(rng.normal(0.55 * rng.normal(size=20)[block] + 4 * non_null, 0.835))
        with suppress(InputError):  # A few such samples look dependent.
            called = fastmix.fit(p, null="pvalue", covariate=x).score(p, covariate=x).qvalue <= 0.1
            shares.append((~non_null[called]).mean())
    assert len(shares) >= 23 and np.mean(shares) < 0.15


def test_a_range_that_is_all_signal_is_not_refused():
    for seed in range(10):
        rng = np.random.default_rng(seed)
        x = rng.random(5000)
        fit = fastmix.fit(rng.normal(3.0 * (x > 0.3)), null="normal", covariate=x)
        assert fit.discoveries(0.1).count > 3400


def test_groups_with_a_dependent_covariate_keep_it_out_of_the_overall_qvalues():
    rng, group = np.random.default_rng(0), np.arange(20_000) // 2000
    x = rng.random(20_000)
    p = two_sided(rng.normal(2.7 * (rng.random(20_000) < 0.4 * x**3)))
    x = np.where(group < 4, p, x)
    fits, plain = (fastmix.fit(p, null="pvalue", by=group, covariate=each) for each in (x, None))
    found = fits.score(p, by=group, covariate=x).qvalue_overall
    np.testing.assert_array_equal(found, plain.score(p, by=group).qvalue_overall)
    assert "does not use" in repr(fits) and "seems to depend" in repr(fits[0])
    assert fits[9].discoveries().count > plain[9].discoveries().count


def test_controls_must_cover_the_covariate():
    rng = np.random.default_rng(0)
    given = {"control": rng.normal(size=2000), "control_covariate": 0.8 * rng.random(2000)}
    with pytest.raises(InputError, match=r"the null is unknown for the 2[01]% of rows beyond"):
        fastmix.fit(
            rng.normal(size=5000), covariate=rng.random(5000), alternative="greater", **given
        )
