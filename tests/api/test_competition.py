"""`compete`, against a naive oracle, simulations and public data."""

import os
import pickle
from decimal import Decimal
from unittest.mock import patch
from uuid import UUID

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from distributed import Client
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

import fastmix
from bench.competition_errors import Search, trial
from fastmix import InputError
from fastmix.base import scratch
from fastmix.io import batch
from fastmix.io.sinks import folder
from fastmix.tally import contest
from tests import naive_competition as naive

APART = {"column": "score", "alternative": "greater", "compete": "scan"}
MARKED = APART | {"control_where": "decoy=true"}


def search(n=600, seed=0, step=0.25):
    """A target and a decoy for each scan, in no order. Many are tied."""
    table = Search(n, step=step).draw(np.random.default_rng(seed))[0].to_pandas()
    table = table.rename(columns={"key": "scan", "x": "score"}).assign(charge=lambda t: t.scan % 2)
    return table.sample(frac=1, random_state=seed).reset_index(drop=True)


def qvalue(table, **options):
    return fastmix.fit(table, **MARKED | options).annotate(table).qvalue


def split(table):
    return table[~table.decoy], table[table.decoy]


ROW = st.tuples(
    st.sampled_from([*range(12), None]),
    st.sampled_from(["a", "b", None]),
    st.sampled_from([-np.inf, -1.0, -0.0, 0.0, 1.0, 2.0, 2.5, np.inf, np.nan]),
    st.booleans(),
    st.sampled_from([1, 1, 1, 0]),
)


@settings(max_examples=25)
@given(st.lists(ROW, max_size=60), st.booleans(), st.booleans(), st.booleans(), st.randoms())
def test_it_matches_the_oracle_in_any_order(rows, is_less, is_apart, has_two, random):
    sure = [(20, "a", 1.0, False, 1), (21, "a", 3.0, False, 1), (21, "a", 2.0, True, 1)]
    table = pd.DataFrame(sure + rows, columns=["scan", "mod", "score", "decoy", "ok"])
    key, found = ["scan", "mod"][: 1 + has_two], []
    options = {"compete": key, "alternative": "less" if is_less else "greater", "where": "ok=1"}
    for rows_in_a_heat in 1 << 10, 5:
        own = table.iloc[random.sample(range(len(table)), len(table))]
        own = own.assign(score=-own.score) if is_less else own
        own, decoys = split(own) if is_apart else (own, None)
        with patch.object(contest, "HEAT", rows_in_a_heat), patch.object(batch, "BATCH_ROWS", 3):
            fit = fastmix.fit(own, control=decoys, **(APART if is_apart else MARKED) | options)
            scored = fit.annotate(own)
        kept, counts = table[table.ok == 1], fit.to_dict()["competition"]
        winners = naive.check(kept, key, scored.qvalue)
        assert winners == (counts["n_targets"], counts["n_decoys"])
        assert sum(winners) + counts["n_lost"] + counts["n_without_key"] == kept.score.count()
        assert (fit.n, fit.n_excluded) == (winners[0], (own.ok == 0).sum())
        assert scored.lfdr.between(0, 1).equals(scored.qvalue.notna())
        found.append(scored.dropna(subset="qvalue").sort_values(key)[[*key, "qvalue", "lfdr"]])
    pd.testing.assert_frame_equal(*(each.reset_index(drop=True) for each in found))


@pytest.mark.parametrize("key", [lambda n: n, lambda n: 1024 * n, lambda n: f"run.{n}.{n}.2"])
@pytest.mark.parametrize("targets", [1, 3])
def test_a_tie_is_a_fair_coin(key, targets):
    keys = [key(n) for n in range(10_000)]
    decoy = np.repeat([True, *[False] * targets], len(keys))
    table = pd.DataFrame({"scan": keys * (targets + 1), "decoy": decoy})
    fit = fastmix.fit(table.assign(score=table.index % 100), **MARKED)
    assert abs(fit.n - 5000) < 3.5 * 50


def test_tied_targets_of_two_groups_count_alike_in_any_order():
    table = search()
    table = pd.concat([table, table.assign(charge=1 - table.charge)], ignore_index=True)
    forth, back = (qvalue(each, by="charge").sort_index() for each in (table, table[::-1]))
    assert_array_equal(forth, back)
    assert_array_equal(forth, qvalue(table.assign(b=table.index % 7), by="charge", block="b"))


def test_a_rate_of_exactly_one_percent_is_called():
    scores = np.append(np.linspace(2, 3, 5800), np.repeat([4, 1], [57, 2000]))
    table = pd.DataFrame({"scan": range(len(scores)), "score": scores})
    fit = fastmix.fit(table.assign(decoy=table.index >= 5800), **MARKED)
    assert fit.discoveries(0.01).count == 5800


def test_more_scores_than_bins_raise_qvalues_only_slightly():
    table = search(250_000, step=0)
    best = table.loc[table.groupby("scan").score.idxmax()].sort_values("score", ascending=False)
    rates = (best.decoy.cumsum() + 1) / (~best.decoy).cumsum()
    exact = rates[::-1].cummin()[~best.decoy]
    assert (qvalue(table)[exact.index] / exact).between(1, 1.002).all()


@pytest.mark.parametrize(
    ("typed", "spelled"),
    [
        (lambda n: pa.array(n, pa.int32()), "{}".format),
        (lambda n: pa.array(n), " {:07} ".format),
        (lambda n: pa.array(-n * 1.0), "-{}.0".format),
        (lambda n: pa.array(n / 100), lambda n: f"{n / 100:.4f}"),
        (lambda n: pa.array(n / 100, pa.float32()), lambda n: f"{n / 100}"),
        (lambda n: pa.array([Decimal(int(x)) / 10 for x in n]), lambda n: f"{n / 10}"),
        (lambda n: pa.array(n.astype(np.uint64) + 2**63), lambda n: f"{n + 2**63}"),
        (lambda n: pa.array([f"{x}00000" for x in n]), lambda n: f"{n * 1e5:.4e}"),
        (lambda n: pa.array([f"é{x}" for x in n]).dictionary_encode(), "é{}".format),
        (lambda n: pa.array([f"s{x}".encode() for x in n]), "s{}".format),
        (lambda n: pa.array([UUID(int=int(x)).bytes for x in n], pa.uuid()), lambda n: UUID(int=n)),
    ],
)
def test_two_tables_may_spell_a_key_differently(tmp_path, typed, spelled):
    targets, decoys = split(search(200))
    stored = pa.table({"scan": typed(targets.scan.to_numpy()), "score": targets.score})
    pq.write_table(stored, tmp_path / "t.parquet")
    decoys = decoys.assign(scan=list(map(spelled, decoys.scan.tolist())))
    decoys.to_csv(tmp_path / "d.tsv", sep="\t", index=False)
    fit = fastmix.fit(tmp_path / "t.parquet", control=tmp_path / "d.tsv", **APART)
    assert fit.origin.competition.n_contested == fit.origin.competition.n_lost == 200


def test_thousands_must_be_grouped_in_both_tables_or_neither():
    table = search()
    (targets, decoys), plain = split(table.assign(scan=table.scan.map("{:,}".format))), split(table)
    assert fastmix.fit(targets, control=decoys, **APART).origin.competition.n_contested == 600
    with pytest.raises(InputError, match=r"'scan' in row \d+ .* is '\d+,\d{3}', but the other"):
        fastmix.fit(plain[0], control=decoys, **APART)


def test_names_that_look_like_one_number_stay_apart():
    names = ["1.1", "1.10", "7", "007", "1E1", "10", "9" * 30, "9" * 29 + "8", "-", "1-2", "a", "A"]
    table = pd.DataFrame({"scan": [*names, "NA", " ", "x"], "score": range(len(names) + 3)})
    counts = fastmix.fit(table.assign(decoy=table.scan == "x"), **MARKED).origin.competition
    assert (counts.n_targets, counts.n_lost, counts.n_without_key) == (len(names), 0, 2)


def test_formats_parts_threads_and_spills_change_nothing(tmp_path, monkeypatch):
    table = search(3000).assign(mass=lambda t: t.scan / 10)
    options = MARKED | {"compete": ["mass", "charge"]}
    expected = qvalue(table, compete=["charge", "mass"])
    naive.check(table, ["scan"], expected)
    for module, name, value in (contest, "HEAT", 700), (scratch, "IN_MEMORY", 0):
        monkeypatch.setattr(module, name, value)
    monkeypatch.setattr("tempfile.tempdir", str(spills := tmp_path / "spills"))
    for path in spills, tmp_path / "parts":
        path.mkdir()
    for number in range(12):
        table[500 * number :][:500].to_parquet(tmp_path / f"parts/{number:02}.parquet", index=False)
    table.to_csv(tmp_path / "in.csv", sep=";", decimal=",", float_format="%.3f", index=False)
    for source, output, threads in ("parts", "out/", 3), ("in.csv", "out.parquet", 1):
        fit = fastmix.score(tmp_path / source, f"{tmp_path}/{output}", threads=threads, **options)
        assert_array_equal(pd.read_parquet(tmp_path / output).qvalue, expected)
        assert fit.n and not os.listdir(spills)
    frame = pl.from_pandas(table)
    assert_array_equal(fastmix.fit(frame, **options).annotate(frame)["qvalue"], expected)


def test_a_cluster_changes_nothing(tmp_path):
    targets, decoys = split(table := search(2000))
    for name, rows in ("targets", targets), ("decoys", decoys):
        (tmp_path / name).mkdir()
        for number in range(4):
            rows[500 * number :][:500].to_parquet(
                tmp_path / name / f"{number}.parquet", index=False
            )
    with Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None) as c:
        options = APART | {"control": tmp_path / "decoys", "by": "charge", "client": c}
        fastmix.score(tmp_path / "targets", f"{tmp_path}/out/", **options)
    expected = qvalue(table, by="charge")[targets.index]
    assert_array_equal(pd.read_parquet(tmp_path / "out").qvalue, expected)


def test_a_rerun_reuses_parts_only_if_the_same_rows_lose(tmp_path, monkeypatch):
    targets, decoys = split(search())
    targets.to_parquet(tmp_path / "t.parquet")
    fit, runs, fingerprint = fastmix.fit(targets, control=decoys, **APART), [], folder._fingerprint
    monkeypatch.setattr(folder, "_fingerprint", lambda *a: runs.append(fingerprint(*a)) or runs[-1])
    for rivals in decoys, decoys[::-1], decoys.assign(scan=decoys.scan.to_numpy()[::-1]):
        fit.annotate(tmp_path / "t.parquet", f"{tmp_path}/out/", control=rivals)
    assert runs[0] == runs[1] != runs[2]


def test_the_file_can_be_part_of_the_key(tmp_path):
    runs = [search(seed=seed).assign(scan=lambda t: t.scan.rank(method="dense")) for seed in (0, 1)]
    for number, run in enumerate(runs):
        run.to_csv(tmp_path / f"run{number}.csv", index=False)
    options = MARKED | {"compete": ["file", "scan"]}
    fastmix.score(f"{tmp_path}/run*.csv", tmp_path / "out.parquet", **options)
    table = pd.concat([run.assign(run=n) for n, run in enumerate(runs)], ignore_index=True)
    naive.check(table, ["run", "scan"], pd.read_parquet(tmp_path / "out.parquet").qvalue)
    with pytest.raises(InputError, match="'file' cannot pair them"):
        fastmix.fit(
            tmp_path / "run0.csv", control=tmp_path / "run1.csv", **APART | {"compete": "file"}
        )


def test_each_group_counts_its_own_decoys():
    table = search()
    table.loc[table.decoy & (table.scan % 5 == 0), "score"] = np.nan
    table.loc[table.scan % 5 == 0, "charge"] = 9
    fits = fastmix.fit(table, by="charge", **MARKED)
    assert list(fits) == [0, 1] and "no decoy won" in fits.failures[9]
    scored = fits.annotate(table)
    for charge in fits:
        own = scored[scored.charge == charge]
        assert naive.check(own, ["scan"], own.qvalue) == (fits[charge].n, fits[charge].null.n)
        assert_array_equal(fits[charge].annotate(own[table.columns]).qvalue, own.qvalue)


def test_if_no_decoy_wins_q_is_one_over_the_targets(tmp_path):
    table = search(step=0).assign(score=lambda t: t.score - 100 * t.decoy)
    fit = fastmix.fit(table, **MARKED)
    fit.save(tmp_path / "fit.npz")
    for each in fit, fastmix.load(tmp_path / "fit.npz"):
        assert set(each.annotate(table).qvalue.dropna()) == {1 / 600}
        assert each.to_dict()["n_decoys"] == 0 and each.pi1 > 0.99 and not each.notes
    assert fit.bootstrap(100, rng=0).confidence_interval[0] > 0.98
    targets, decoys = split(table)
    with pytest.raises(InputError, match="no decoy won"):
        fastmix.fit(targets, control=decoys, by="charge", **APART)


def test_decoys_that_meet_no_target_stand_only_for_targets_that_there_are():
    rng = np.random.default_rng(0)
    score = rng.gumbel(size=20_000) + 10 * (np.arange(20_000) < 4000)
    table = pd.DataFrame({"scan": range(20_000), "score": score})
    fit = fastmix.fit(table.assign(decoy=table.index >= 10_000), **MARKED)
    assert 0.35 < fit.pi1_lower < 0.4 and fit.pi1 == pytest.approx(0.4, abs=0.01)
    assert "no target met a decoy" in repr(fit) and "cautious" in fit.notes[0]


def test_a_note_says_why_a_small_search_finds_nothing():
    fit = fastmix.fit(search(60), **MARKED)
    assert fit.discoveries(0.01).count == 0 and "targets beat every decoy" in fit.notes[0]


def test_missing_decoys_contradict_the_model():
    table = search(4000)
    assert not fastmix.fit(table, strict=True, **MARKED).notes
    with pytest.raises(InputError, match="q-values are too low"):
        fastmix.fit(table[~table.decoy | (table.charge == 0)], strict=True, **MARKED)


def test_only_the_top_of_a_search_gives_the_same_qvalues():
    table = search(4000)
    whole, top = qvalue(table), qvalue(table[table.score > 3])
    assert_array_equal(*(q[q <= 0.01].sort_index() for q in (whole, top)))


def test_annotate_needs_the_decoys_of_the_rows_that_it_is_given(tmp_path):
    targets, decoys = split(table := search())
    decoys = decoys.rename(columns={"score": "other"})
    fit = fastmix.fit(targets, control=decoys, control_column="other", **APART)
    expected = qvalue(table)[targets.index]
    assert_array_equal(fit.annotate(targets[::-1]).qvalue[::-1], expected)
    with pytest.raises(InputError, match="not the rows that competed"):
        fit.annotate(targets[:100])
    assert_array_equal(fit.annotate(targets[:100], control=decoys).qvalue, expected[:100])
    assert_array_equal(fit.annotate(targets, compete=[]).qvalue, fit.score(targets.score).qvalue)
    fit.save(tmp_path / "fit.npz")
    for copy in fastmix.load(tmp_path / "fit.npz"), pickle.loads(pickle.dumps(fit)):
        assert (repr(copy), copy.to_dict()) == (repr(fit), fit.to_dict())
        pd.testing.assert_frame_equal(copy.annotate(targets, control=decoys), fit.annotate(targets))
        with pytest.raises(InputError, match="give the decoys"):
            copy.annotate(targets)
    with pytest.raises(InputError, match="give the decoys"):
        fastmix.fit(table, **MARKED).annotate(targets.drop(columns="decoy"))
    with pytest.raises(InputError, match="only for a competition's fit"):
        fastmix.fit(table, **MARKED | {"compete": None}).annotate(table, compete="scan")


@pytest.mark.parametrize("block", [None, "block"])
def test_the_bootstrap_lets_the_number_of_decoys_vary(block):
    table = search(5000).assign(block=lambda t: t.scan % 199)
    fit = fastmix.fit(table, block=block, **MARKED)
    expected = np.sqrt(fit.pi0 * (1 + fit.pi0) / fit.n)  # Of a ratio of two counts.
    assert fit.pi0 == pytest.approx((fit.null.n + 1) / fit.n)
    assert fit.bootstrap(400, rng=0).standard_error == pytest.approx(expected, rel=0.2)


@pytest.mark.parametrize(
    "design", [Search(2000), Search(2000, quality=1, step=1), Search(3000, peptides=1000)]
)
def test_the_fdr_holds_and_the_fit_is_calibrated(design):
    rng = np.random.default_rng(0)
    trials = [trial(design, rng) for _ in range(60)]
    fdp, pi1, bands = (np.array([each[n] for each in trials]) for n in ("fdp", "pi1", "bands"))
    levels, errors = np.array([0.01, 0.05, 0.1]), fdp.std(axis=0) / np.sqrt(len(trials))
    assert (levels / 3 < fdp.mean(axis=0)).all() and (
        fdp.mean(axis=0) < levels + 2.5 * errors
    ).all()
    assert pi1[:, 0].mean() == pytest.approx(pi1[:, 1].mean(), abs=0.01)
    said, wrong, rows = bands.sum(axis=0).T
    assert said / rows == pytest.approx(wrong / rows, abs=0.05)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"alternative": "two-sided"}, "which score is the best"),
        ({"control_where": None}, "needs decoys"),
        ({"control_where": None, "null": "normal"}, "takes no null"),
        ({"control_where": None, "control": np.arange(9.0)}, "needs the decoys' keys"),
        ({"control_where": None, "control": search(), "block": "charge"}, "hold its decoys too"),
        ({"control_where": None, "control": search()[["score"]]}, "in the controls: .*'scan'"),
        ({"control_where": "charge=7"}, "no decoys to compete"),
        ({"where": "decoy=true"}, "no targets to compete"),
        ({"counts": "charge"}, "takes no counts"),
        ({"n_tests": 9999}, "takes no n_tests"),
        ({"pi0": 1}, "takes no pi0"),
        ({"method": "mle"}, "takes no method"),
        ({"column": ["score", "charge"]}, "not several"),
        ({"compete": "constant"}, "all rows have the same key"),
        ({"compete": "score"}, "cannot be part of the key"),
        ({"compete": "blank"}, "missing in every one"),
        ({"compete": "lists"}, "single values"),
        ({"compete": np.arange(1200)}, "name of a column"),
    ],
)
def test_what_means_nothing_is_refused(options, message):
    table = search().assign(constant=1, blank=None, lists=[[1]] * 1200)
    with pytest.raises(InputError, match=message):
        fastmix.fit(table, **MARKED | options)


def test_arrays_are_refused():
    with pytest.raises(InputError, match="a column for the key"):
        fastmix.fit([1, 2], control=[2, 1], compete=[0, 1], alternative="greater")


# crema finds 5,807 and 4,474. The ranges are those of 300 random ways to break the ties.
@pytest.mark.parametrize(
    ("column", "sign", "fewest", "most"),
    [("combined p-value", -1, 5765, 5847), ("refactored xcorr", 1, 4469, 4666)],
)
def test_tide(shared_data, column, sign, fewest, most):
    paths = [shared_data / f"tide_{kind}.tsv.gz" for kind in ("target", "decoy")]
    options = {"column": column, "alternative": "less" if sign < 0 else "greater"}
    fit = fastmix.fit(paths[0], control=paths[1], **APART | options)
    assert fewest <= fit.discoveries(0.01).count <= most and not fit.notes
