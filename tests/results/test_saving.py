import datetime
import json
import pickle
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import special, stats

import fastmix
from fastmix import InputError
from tests.results.kinds import FOLDER, KINDS, SAMPLED, controls, scores, table, z


@pytest.fixture(scope="module")
def again(tmp_path_factory):
    path = tmp_path_factory.mktemp("saved") / "fit.npz"

    def round_trip(fit):
        fit.save(path)
        return fastmix.load(path)

    return round_trip


def assert_same(loaded, fit, x=None):
    assert isinstance(loaded, type(fit))
    np.testing.assert_equal(scores(loaded, x), scores(fit, x))
    np.testing.assert_equal(loaded.to_dict(), fit.to_dict())
    assert (repr(loaded), loaded.run, loaded.selection) == (repr(fit), fit.run, fit.selection)


def assert_holds(found, expected):
    """A later version may add to a summary, and another SciPy may round otherwise."""
    if isinstance(expected, dict):
        for key in expected:
            assert_holds(found[key], expected[key])
    elif isinstance(expected, list):
        for pair in zip(found, expected, strict=True):
            assert_holds(*pair)
    else:
        is_float = isinstance(expected, float)
        assert found == (pytest.approx(expected, rel=1e-9, abs=0) if is_float else expected)


@pytest.mark.parametrize("kind", KINDS)
def test_a_committed_file_gives_the_scores_and_summary_that_it_was_saved_with(kind):
    loaded = fastmix.load(FOLDER / f"{kind}.npz")
    expected = json.loads((FOLDER / f"{kind}.json").read_text())
    assert_holds({"scores": scores(loaded), "summary": loaded.to_dict()}, expected)


def test_committed_files_are_read_without_any_estimator(monkeypatch):
    def gone(*arguments, **keywords):
        raise AssertionError("a loaded fit estimated something again")

    for name in (
        "models.cdf.estimate.fit_counts",
        "models.cdf.literal.Comparisons.infimum",
        "models.multinomial.Partition.ratios",
        "models.tilt.model.TiltModel.solve",
        "models.tilt.scale.Scale.of",
        "models.location.estimate.LocationProblem.solve",
        "models.location.posterior.Posterior.of",
        "nulls.empirical.Empirical.of",
        "results.location.deconvolve",
        "results.fit.lower_bound",
        "results.fit.notes",
        "scoring.rule.storey",
        "scoring.rule.rounding_shift",
    ):
        monkeypatch.setattr(f"fastmix.{name}", gone)
    for kind in KINDS:
        test_a_committed_file_gives_the_scores_and_summary_that_it_was_saved_with(kind)
    assert fastmix.load(FOLDER / "groups.npz").summary["n"].null_count == 1


@pytest.mark.parametrize("kind", KINDS)
def test_a_loaded_fit_is_the_saved_one(kind, again):
    fit = KINDS[kind]()
    loaded = again(fit)
    for each in loaded, again(loaded), pickle.loads(pickle.dumps(loaded)):
        assert_same(each, fit)
    if not kind.endswith("groups"):
        assert list(map(type, loaded.notes)) == list(map(type, fit.notes))
    if kind != "fixed_pi0":
        first, second = (each.bootstrap(8, rng=0, threads=1) for each in (fit, loaded))
        assert repr(first) == repr(second)
    if isinstance(fit, fastmix.TiltFit):
        np.testing.assert_equal(loaded.covariance, fit.covariance)
        assert loaded.goodness_of_fit(4, rng=0) == fit.goodness_of_fit(4, rng=0)


NULLS = {
    "normal": lambda x: x,
    "t:4.5": lambda x: x,
    "empirical": lambda x: x,
    "chi2:1": np.square,
    "pvalue": lambda x: special.ndtr(-x),
    None: lambda x: x,
}


@given(
    seed=st.integers(0, 1000),
    n=st.sampled_from([3, 20, 400]),
    share=st.sampled_from([0, 0.2, 1]),
    effect=st.sampled_from([2, 40]),
    decimals=st.sampled_from([0, 2, 15]),
    kept=st.sampled_from([1, 1, 0.7]),
    null=st.sampled_from(list(NULLS)),
    options=st.fixed_dictionaries(
        {
            "method": st.sampled_from(["cdf", "multinomial", "mle", "mhde"]),
            "literal": st.booleans(),
            "alternative": st.sampled_from(["greater", "less", "two-sided"]),
            "pi0": st.sampled_from([None, None, 0.8]),
            "n_tests": st.sampled_from([None, None, 1000]),
        }
    ),
    groups=st.sampled_from([0, 3]),
)
def test_any_fit_comes_back_exactly(
    again, seed, n, share, effect, decimals, kept, null, options, groups
):
    rng = np.random.default_rng(seed)
    x = np.sort(rng.normal(size=n) + effect * (rng.random(n) < share))[round(n - kept * n) :]
    x = NULLS[null](x).round(decimals)
    control = None if null else rng.normal(size=50).round(decimals)
    by = rng.integers(groups, size=len(x)) if groups else None
    try:
        fit = fastmix.fit(x, null=null, control=control, by=by, **options)
    except InputError:
        assume(False)
    assert_same(again(fit), fit, np.concatenate([x, rng.normal(size=20) * 3, [np.nan, np.inf]]))


DAYS = pd.date_range("2024-03-30 00:00:00.000000001", periods=2, freq="2D", tz="Europe/London")


@pytest.mark.parametrize(
    "labels",
    [
        ["β cells", None],
        [2**60 + 1, -3],
        [0.1, np.inf],
        [True, False],
        [Decimal("1.50"), Decimal("2.25")],
        [datetime.date(2024, 1, 1), datetime.date(2024, 1, 2)],
        [datetime.time(9), datetime.time(17, 30)],
        [datetime.timedelta(1), datetime.timedelta(microseconds=-1)],
        pa.array(DAYS.floor("s")).cast(pa.timestamp("s", "Europe/London")),
        pa.array(DAYS),
        pa.array([1, 2], pa.duration("ns")),
        pa.array([uuid.UUID(int=i).bytes for i in (1, 2)], pa.uuid()),
        pd.period_range("2024-01", periods=2, freq="M"),
        pd.interval_range(0.0, 1.0, 2),
        pd.interval_range(0, 2),
    ],
    ids=lambda labels: str(labels[0]),
)
def test_groups_keep_their_types(labels, again):
    frame = pa.table({"x": z(), "g": pa.array(labels).take(np.arange(150) % 2)})
    fits = fastmix.fit(frame, column="x", by="g", null="normal")
    loaded = again(fits)
    assert [(type(g), g, str(g)) for g in loaded] == [(type(g), g, str(g)) for g in fits]
    assert loaded.annotate(frame).equals(fits.annotate(frame))


def test_groups_keep_their_failures_and_store_shared_controls_once(again, tmp_path):
    by = np.append(np.arange(1999) // 10, -1)
    fits = fastmix.fit(
        np.append(z(1999), np.nan), by=by, control=controls(20_000), alternative="greater"
    )
    loaded = again(fits)
    assert loaded.failures == fits.failures and list(fits.failures) == [-1]
    assert loaded.summary.equals(fits.summary)
    assert_same(again(fits[3]), fits[3])
    fits.save(tmp_path / "fits.npz")
    with np.load(tmp_path / "fits.npz", allow_pickle=False) as arrays:
        pooled = 1999 + len(fits.pools[()].overall.tally.low)  # The statistics, and their p-values.
        assert len(arrays["samples.low"]) == 1999 + 20_000 + pooled
        assert len(arrays["cells.centre"]) < 5


@pytest.mark.parametrize("kind", ["t_by_row", "blocks", "groups", "location_literal"])
def test_a_loaded_fit_annotates_and_reports_as_the_saved_one(kind, again, tmp_path):
    fit = KINDS[kind]()
    loaded = again(fit)
    assert loaded.annotate(table(), column="x").equals(fit.annotate(table(), column="x"))
    if kind != "t_by_row":
        for name, each in ("saved", fit), ("loaded", loaded):
            fastmix.plots.write_report(each, tmp_path / name)
        assert (tmp_path / "saved").read_bytes() == (tmp_path / "loaded").read_bytes()


class Own(stats.rv_continuous):
    def _cdf(self, x):
        return special.ndtr(x)

    def _ppf(self, q):
        return special.ndtri(q)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ({"method": "mle", "transform": np.arcsinh, **SAMPLED}, "function as its transform"),
        ({"null": Own(name="norm")(), "alternative": "greater"}, "custom distribution"),
        ({"null": type(stats.norm)(a=-9.0, name="norm")(), "alternative": "less"}, "custom"),
    ],
)
def test_code_is_refused_before_anything_is_written(options, cause, tmp_path):
    fit = fastmix.fit(z(), **options)
    with pytest.raises(InputError, match=cause):
        fit.save(tmp_path / "fit.npz")
    assert list(tmp_path.iterdir()) == []


def test_numpys_own_transform_is_saved_by_name(again):
    fit = fastmix.fit(z() ** 2, null="chi2:1", method="mle", transform=np.log1p)
    assert_same(again(fit), fit)


def test_only_a_saved_fit_is_replaced(tmp_path):
    fit = KINDS["normal"]()
    np.savez(tmp_path / "data.npz", z=z())
    (tmp_path / "z.txt").write_text("1\n2\n")
    for path in list(tmp_path.iterdir()):
        before = path.read_bytes()
        with pytest.raises(InputError, match="not a saved fit, so it is not replaced"):
            fit.save(path)
        assert path.read_bytes() == before
    with pytest.raises(InputError, match="is a folder"):
        fit.save(tmp_path)


def test_a_failed_write_leaves_the_earlier_fit(tmp_path, monkeypatch):
    def fill_disk(stream, **arrays):
        stream.write(b"PK")
        raise OSError(28, "")

    fit, path = KINDS["normal"](), tmp_path / "fit.npz"
    fit.save(path)
    monkeypatch.setattr(np, "savez", fill_disk)
    with pytest.raises(InputError, match="No space left"):
        KINDS["chi2"]().save(path)
    assert list(tmp_path.iterdir()) == [path]
    assert_same(fastmix.load(path), fit)


def test_notes_are_found_quietly_when_most_p_values_are_1(again):
    fit = fastmix.fit([0.0, 0.0, 0.0, -0.3, 2.31234], null="normal")
    assert again(fit).inflation == 0
