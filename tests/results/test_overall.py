"""What groups settle together: the overall q-values, the borrowed prior and shared controls."""

import json
import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import special, stats

import fastmix
from bench import group_error as designs
from fastmix import InputError
from fastmix.cli.main import run
from fastmix.nulls import parse_null
from fastmix.plots.report import groups_page
from fastmix.results import pooling
from fastmix.scoring.overall import Overall, PValues
from fastmix.scoring.pieces import pieces

SCORES = ["qvalue", "lfdr", "qvalue_overall"]
CONTROLS = np.random.default_rng(9).normal(size=3000)


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def genes(seed=0, sizes=(1, 2, 5, 30, 150) * 8):
    rng = np.random.default_rng(seed)
    data = designs.table(rng, sizes, 0.5 * (rng.random(len(sizes)) < 0.3), 3.5)
    return pd.DataFrame({"z": data.x, "gene": [f"g{group}" for group in data.group]})


@given(st.lists(st.lists(st.floats(0, 1), min_size=1, max_size=20), min_size=1, max_size=6))
def test_groups_add_up_to_benjamini_and_hochbergs_values_in_any_order(groups):
    parts, pooled = [PValues.of(np.array(p)) for p in groups], np.concatenate(groups)
    total, backwards = PValues.total(parts), sum(parts[-2::-1], parts[-1])
    expected = stats.false_discovery_control(pooled)
    assert_allclose(Overall.of(total, 1.0).qvalue(pooled), expected, atol=1e-300)
    qvalues = Overall.of(total).qvalue(pooled)
    assert_array_equal(qvalues, Overall.of(backwards).qvalue(pooled))
    assert ((pooled <= qvalues) & (qvalues <= expected * (1 + 1e-12) + 1e-300)).all()
    assert Overall.of(total).discoveries(0.3) == (qvalues <= 0.3).sum()


def test_binned_pvalues_are_counted_as_they_are_called():
    parts = np.random.default_rng(0).random((30, 10_000)) ** 1.3
    overall = Overall.of(PValues.total(map(PValues.of, parts)), 1.0)
    qvalues, exact = overall.qvalue(parts.ravel()), stats.false_discovery_control(parts.ravel())
    assert not overall.tally.exact
    assert ((exact <= qvalues * (1 + 1e-12)) & (qvalues <= 1.002 * exact)).all()
    assert overall.discoveries(0.2) == (qvalues <= 0.2).sum() > 100


@pytest.mark.parametrize("name", ["normal", "t:3", "chi2:1", "f:2,30", "neglog10p"])
@pytest.mark.parametrize("side", ["two-sided", "greater", "less"])
def test_quick_pvalues_are_the_nulls_own(name, side):
    null = parse_null(name)
    x = np.append(null.from_z(np.random.default_rng(0).uniform(-10, 10, 3000)), [np.inf, 0])
    assert_allclose(pieces(null, side)(x), null.pvalue(x, side), rtol=1e-10)


@pytest.mark.parametrize(
    ("change", "options"),
    [
        (None, {"null": "normal"}),
        (None, {"null": "t:9", "alternative": "greater", "method": "multinomial"}),
        (None, {"null": "normal", "pi0": 0.8}),
        (None, {"control": CONTROLS, "alternative": "greater", "method": "mle"}),
        (np.abs, {"null": "normal"}),
        (lambda z: z.round(1), {"null": "normal"}),
        (lambda z: special.ndtr(-z).round(3), {"null": "pvalue"}),
        (lambda z: special.ndtr(-z) ** 0.5, {"null": "pvalue"}),
    ],
)
def test_with_one_null_the_overall_qvalues_are_those_without_groups(change, options):
    table = genes()
    x = table.z.to_numpy() if change is None else change(table.z.to_numpy())
    found = fastmix.fit(x, by=table.gene, **options).score(x, by=table.gene).qvalue_overall
    expected = fastmix.fit(x, **options).score(x).qvalue
    above_least = expected > found.min()  # Rounded values are guarded as the least they may be.
    assert_allclose(found[above_least], expected[above_least], rtol=1e-9)
    assert_allclose(found, expected, rtol=0.15)


def test_large_groups_find_what_the_run_without_them_does_and_keep_their_local_fdr():
    data = designs.table(np.random.default_rng(0), [70_000, 40_000, 9000], [0.1, 0.02, 0.3], 3)
    fits = fastmix.fit(data.x, by=data.group, null="normal")
    scores = fits.score(data.x, by=data.group)
    expected = fastmix.fit(data.x, null="normal").score(data.x).qvalue
    assert (scores.qvalue_overall <= expected * (1 + 1e-12)).all()
    assert_allclose(scores.qvalue_overall, expected, rtol=0.003)
    assert fits.totals.discoveries_overall == (scores.qvalue_overall <= 0.05).sum()
    for group in fits:
        x = data.x[data.group == group]
        alone = fastmix.fit(x, null="normal").score(x).lfdr
        assert_array_equal(scores.lfdr[data.group == group], alone)


def test_groups_with_their_own_nulls_pool_their_own_pvalues():
    data = designs.own_controls(np.random.default_rng(0), groups=8, size=200, controls=500)
    table = pd.DataFrame({"x": data.x, "group": data.group})
    fits = fastmix.fit(table, column="x", by="group", pi0=1, **data.options)
    fits.save("fit.npz")
    for each in fits, fastmix.load("fit.npz"), pickle.loads(pickle.dumps(fits)):
        scored = each.annotate(table, add="pvalue")
        assert_allclose(scored.qvalue_overall, stats.false_discovery_control(scored.pvalue))


def test_a_large_group_with_its_own_null_is_found_however_it_is_spelled():
    rng = np.random.default_rng(0)
    data = designs.table(rng, [70_000, 500, 500], 0.05, 4)
    table = pd.DataFrame({"x": data.x * (1 + data.group), "g": data.group})
    fits = fastmix.fit(table, column="x", by="g", null="empirical", pi0=1)
    scored = fits.annotate(table.assign(g=table.g.astype(str)), add="pvalue")
    assert_allclose(scored.qvalue_overall, stats.false_discovery_control(scored.pvalue), rtol=0.01)


def test_a_group_that_is_cut_off_counts_as_it_would_be_whole():
    rng = np.random.default_rng(0)
    p = np.append(rng.random(3000) ** 2, rng.uniform(0, 0.6, 3000))
    by = np.arange(6000) // 3000
    scores = fastmix.fit(p, by=by, null="pvalue").score(p, by=by)
    stretched = np.where(by, p / p[3000:].max(), p)
    nulls = 3000 + 3000 * fastmix.fit(p[:3000], null="pvalue").rule.qvalue_pi0  # All of the second.
    expected = np.maximum(nulls / 6000 * stats.false_discovery_control(stretched), stretched)
    is_guarded = expected <= scores.qvalue_overall.min()
    assert_allclose(scores.qvalue_overall[~is_guarded], expected[~is_guarded])


def simulate(make, replicates):
    """The FDR overall and of the groups, and the totals of `calibration`."""
    fdr, totals = np.zeros(2), np.zeros(3)
    for seed in range(replicates):
        fits, scores = designs.score(data := make(np.random.default_rng(seed)))
        summary = fits.summary
        has_signal = np.bincount(data.group, data.is_signal)[summary["group"].to_numpy()] > 0
        fdr[0] += designs.calls(scores.qvalue_overall <= 0.05, data.is_signal)[0]
        fdr[1] += designs.calls(summary["qvalue"].to_numpy() <= 0.05, has_signal)[0]
        totals += designs.calibration(scores.lfdr, data.is_signal)
    return fdr / replicates, totals / replicates


@pytest.mark.parametrize(
    ("make", "replicates", "fewest"),
    [
        (lambda rng: designs.few(rng, 1000), 5, 300),
        (lambda rng: designs.few(rng, 300, 50, 1, 0.1, 2.5), 3, 600),
        (lambda rng: designs.varied(rng, 60), 3, 600),
        (lambda rng: designs.tiny(rng, 3000), 4, 180),
        (lambda rng: designs.few(rng, 1000, rich=0.1, rho=0.5), 5, 300),
        (lambda rng: designs.top_hits(rng, 600), 3, 150),
    ],
)
def test_the_fdr_holds_and_the_local_fdr_is_calibrated(make, replicates, fewest):
    fdr, (rows, nulls, claimed) = simulate(make, replicates)
    assert (fdr < 0.08).all()
    assert rows > fewest
    assert abs(nulls - claimed) < 0.04 * rows


def test_with_shared_controls_the_fdr_holds_and_the_local_fdr_is_cautious():
    fdr, (rows, nulls, claimed) = simulate(lambda rng: designs.shared_controls(rng, 400), 3)
    assert (fdr < 0.08).all()
    assert rows > 80
    assert nulls < claimed < 0.1 * rows


@pytest.mark.parametrize("correlation", [{}, {"rho": 0.8}, {"rho": 0.8, "block": 10}])
def test_groups_without_signal_claim_none(correlation):
    """No more than the rows without groups do. Alone, they would claim from 50 to 7,000."""
    for seed in range(4):
        data = designs.few(np.random.default_rng(seed), 500, rich=0, **correlation)
        ungrouped = fastmix.fit(data.x, null="normal").score(data.x).lfdr
        assert (designs.score(data)[1].lfdr < 0.2).sum() <= (ungrouped < 0.2).sum() + 2


def test_a_sample_of_the_groups_gives_nearly_the_prior_of_all(monkeypatch):
    data = designs.few(np.random.default_rng(0), 4000, 20, 0.01, 0.5)
    expected = designs.score(data)[1].lfdr
    monkeypatch.setattr(pooling, "SAMPLED", 500)
    found = designs.score(data)[1].lfdr
    assert 0 < np.abs(found - expected)[expected < 0.5].mean() < 0.04
    backwards = designs.Table(*(column[::-1] for column in data[:3]), data.options)
    assert_array_equal(designs.score(backwards)[1].lfdr[::-1], found)


@pytest.mark.parametrize("options", [{"null": "normal"}, {"null": "normal", "n_tests": 200}])
def test_the_order_of_rows_and_the_threads_change_nothing(options):
    table = genes()
    scored = []
    for rows, threads in (table, 1), (table.sample(frac=1, random_state=0), 3):
        fastmix.score(rows, "out.parquet", column="z", by="gene", threads=threads, **options)
        scored.append(pd.read_parquet("out.parquet").sort_values("z")[SCORES].to_numpy())
    assert_array_equal(*scored)


def test_groups_of_one_row_or_all_signal_are_scored():
    table = genes()
    hits = pd.DataFrame({"z": np.linspace(4.01234, 6, 21), "gene": ["all"] * 20 + ["one"]})
    table = pd.concat([table, hits], ignore_index=True)
    fits = fastmix.fit(table, column="z", by="gene", null="normal")
    scored = fits.annotate(table, add="pvalue")
    assert not fits.failures
    assert (scored[-21:][SCORES] < 0.01).all(axis=None)
    assert scored.qvalue.iloc[-1] == scored.pvalue.iloc[-1]
    few = table[table.gene.isin(["g4", "g9", "all", "one"])]
    assert list(fastmix.fit(few, column="z", by="gene", null="normal").scorable().failures) == [
        "all"
    ]


def test_larger_groups_are_judged_together_only_if_their_rows_are_correlated():
    data = designs.few(np.random.default_rng(0), 200, 300, rho=0.9)
    fits, scores = designs.score(data)
    assert not fits.scorable().failures
    assert_allclose(
        scores.qvalue_overall, fastmix.fit(data.x, null="normal").score(data.x).qvalue, rtol=0.003
    )
    data = designs.few(np.random.default_rng(0), 200, 300)
    data.x[:300] = np.abs(data.x[:300]) + 3
    assert "filtered" in designs.score(data)[0].scorable().failures[0]


def test_a_filtered_table_is_refused_though_each_group_is_too_small_to_show_it():
    p = np.random.default_rng(0).uniform(0, 0.05, 300)
    table = pd.DataFrame({"p": p, "gene": np.arange(300) // 3})
    options = {"column": "p", "by": "gene", "null": "pvalue"}
    fits = fastmix.fit(table, **options)
    assert "All groups: Rows cannot be scored" in repr(fits)
    assert fits.totals[1:] == (0, 0, 0)
    assert fits.summary["error"].null_count == 0
    with pytest.raises(InputError, match="n_tests"):
        fastmix.score(table, "out.csv", **options)
    with pytest.raises(InputError, match=r"strict: .*All groups"):
        fastmix.fit(table, strict=True, **options)
    with pytest.raises(InputError, match="constant"):
        fastmix.fit(table.assign(p=0.7), **options)


@pytest.mark.parametrize("options", [{"null": "normal"}, {"control_where": "gene~^g[49]$"}])
def test_each_of_several_columns_is_scored_as_in_a_run_of_its_own(options):
    table = genes().assign(y=genes(1).z)
    if "null" not in options:
        options = {**options, "shared_controls": True, "alternative": "greater"}
    fits = fastmix.fit(table, column=["z", "y"], by="gene", **options)
    fits.save("fit.npz")
    for name in "zy":
        expected = fastmix.fit(table, column=name, by="gene", **options).annotate(table)[SCORES]
        for each in fits, fastmix.load("fit.npz"):
            assert_allclose(each.annotate(table)[[f"{name}_{s}" for s in SCORES]], expected)


def test_a_matrix_with_groups_has_overall_qvalues_for_each_column():
    table = genes()
    matrix = np.column_stack([table.z, genes(1).z])
    found = fastmix.fit(matrix, by=table.gene, null="normal").score(matrix, by=table.gene)
    for qvalues, z in zip(found.qvalue_overall.T, matrix.T, strict=True):
        assert_allclose(qvalues, fastmix.fit(z, null="normal").score(z).qvalue)


def test_the_command_gives_both_counts_everywhere(capsys, monkeypatch):
    monkeypatch.setattr(groups_page, "GROUPS_PLOTTED", 1)
    genes().to_csv("in.csv", index=False)
    line = "score in.csv --column z --null normal --by gene --prefix fm_"
    assert run(f"{line} -o all.csv --summary s.csv --report r.html".split()) == 0
    scored, summary, printed = pd.read_csv("all.csv"), pd.read_csv("s.csv"), capsys.readouterr().out
    within, overall = ((scored[f"fm_{name}"] <= 0.05).sum() for name in SCORES[::2])
    groups = (summary.qvalue <= 0.05).sum()
    assert (summary.discoveries.sum(), summary.discoveries_overall.sum()) == (within, overall)
    for text in f"{groups} of 40 groups", f"{overall} by qvalue_overall", f"{within} by qvalue,":
        assert text in printed
    with open("r.html", encoding="utf-8") as page:
        assert f">{overall}<" in page.read().partition("Discoveries overall")[2][:99]
    assert run(f"{line} -o hits.csv --keep qvalue_overall<=0.05 --json".split()) == 0
    found = json.loads(capsys.readouterr().out)
    assert list(found["totals"].values()) == [0.05, within, overall, groups]
    assert sum(own["discoveries_overall"] for own in found["groups"].values()) == overall
    assert len(pd.read_csv("hits.csv")) == overall != within


@pytest.mark.parametrize("label", ["non-targeting", None])
def test_shared_controls_serve_every_group_as_a_file_of_them_would(label):
    guides = genes(sizes=[4] * 60 + [1]).assign(kind="guide")
    marked = pd.DataFrame({"z": CONTROLS[:500], "gene": label, "kind": "control"})
    table = pd.concat([marked, guides], ignore_index=True).assign(plate=lambda t: t.index % 2)
    table.to_csv("in.csv", index=False)
    line = "score in.csv -o out.csv --column z --by gene --alternative greater --shared-controls"
    assert run([*line.split(), "--control-where", "kind=control"]) == 0
    options = {"column": "z", "by": "gene", "alternative": "greater"}
    expected = fastmix.fit(guides, control=marked.z, **options).annotate(guides)
    scored = pd.read_csv("out.csv")
    assert scored[SCORES][:500].isna().all(axis=None)
    assert_allclose(scored[SCORES][500:], expected[SCORES])
    options |= {"control_where": "kind=control", "shared_controls": True}
    assert not fastmix.fit(table, **options).failures
    blocked = fastmix.fit(table, block="plate", **options)
    assert list(blocked.failures) == ["g60"]
    assert blocked["g0"].bootstrap(10, rng=0).n_failed == 0


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"by": "gene", "null": "normal"}, "needs control_where"),
        ({"by": "gene", "control": CONTROLS}, "shared already"),
        ({"control_where": "gene=g4"}, "needs by"),
    ],
)
def test_shared_controls_are_refused_where_they_mean_nothing(options, cause):
    with pytest.raises(InputError, match=cause):
        fastmix.fit(genes(), column="z", alternative="less", shared_controls=True, **options)
