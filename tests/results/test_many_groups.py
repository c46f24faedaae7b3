"""Groups that are fitted together, and put aside on disk, get the results of one fit each."""

import gc
import pickle
import tempfile

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

import fastmix
from fastmix import InputError
from fastmix.base import scratch
from fastmix.cli.main import run
from fastmix.models.plain import PlainModel
from fastmix.results.fitter import SMALL
from fastmix.tally import keyed, runs

SCORES = ["pvalue", "qvalue", "lfdr", "posterior"]
# Each gives a group's z-scores, and most make one of the checks on a sample speak.
KINDS = {
    "plain": lambda z: z,
    "missing": lambda z: np.where(np.arange(len(z)) % 7, z, np.nan),
    "some ties": lambda z: np.append(z[3:], z[-3:]),
    "rounded": lambda z: z.round(2),
    "lattice": lambda z: (z * 1.7).round() / 1.7,
    "narrow": lambda z: z / 2.5,
    "cut": lambda z: z + np.sign(z) / 2,
    "top hits": lambda z: z + 3 * np.sign(z),
    "tied top": lambda z: np.where(np.abs(z) <= np.sort(np.abs(z))[:2][-1], np.abs(z).min(), z),
    "absolute": np.abs,
    "far": lambda z: np.append(z[1:], 45),
    "infinite": lambda z: np.append(z[1:], -np.inf),
    "constant": np.ones_like,
    "empty": lambda z: z * np.nan,
}
NULLS = {
    "normal": lambda z: z,
    "t:12": lambda z: z,
    "pvalue": lambda z: 2 * stats.norm.sf(np.abs(z)),
    "chi2:1": np.square,
}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "tmp").mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "tmp"))
    for module, name, value in [
        (scratch, "IN_MEMORY", 20_000),
        (runs, "BUFFER", 3_000),
        (runs, "CHUNK", 2_000),
        (keyed, "BATCH_VALUES", 900),
        (keyed, "BATCH_GROUPS", 5),
    ]:
        monkeypatch.setattr(module, name, value)
    return tmp_path / "tmp"


def z_scores(rng, n):
    return rng.normal(size=n) + rng.choice([0, 3, -2.5], n, p=[0.8, 0.15, 0.05])


def assert_as_alone(scored, fits, group="g", column="x", prefix="", **options):
    """But for the local FDR, which is borrowed, and small groups, which are judged together."""
    for label, rows in scored.groupby(group):
        found = rows[[prefix + name for name in SCORES]].set_axis(SCORES, axis=1)
        if label in fits:
            own = pd.DataFrame(fits[label].score(rows[column]))
            assert_allclose(found, own, rtol=1e-7, atol=1e-12)
        else:
            assert found.isna().all(axis=None)
        if rows[column].count() <= SMALL:
            continue
        try:
            alone = fastmix.fit(rows[column], **options).scorable()
        except InputError as error:
            assert fits.failures[label] == str(error)
            continue
        expected = pd.DataFrame(alone.score(rows[column]))
        assert_allclose(found[SCORES[:2]], expected[SCORES[:2]], rtol=1e-7, atol=1e-12)
        assert fits[label].pi1 == pytest.approx(alone.pi1, abs=1e-12)
        assert (fits[label].notes, fits[label].n_missing) == (alone.notes, alone.n_missing)


@settings(max_examples=12, phases=[Phase.generate])
@given(
    seed=st.integers(0, 10**6),
    null=st.sampled_from(list(NULLS)),
    options=st.sampled_from(
        [{}, {}, {"pi0": 0.7}, {"monotone": False}, {"alternative": "greater"}]
    ),
    interleaved=st.booleans(),
    tiny=st.sampled_from([0, 25]),
)
def test_each_group_is_scored_as_it_would_be_alone(seed, null, options, interleaved, tiny):
    rng, kinds = np.random.default_rng(seed), [*KINDS.values(), *[KINDS["plain"]] * 16]
    parts = [kind(z_scores(rng, rng.choice([1, 4, 30, 300, 1_000]))) for kind in kinds]
    parts += [z_scores(rng, rng.integers(1, 20)) + rng.choice([0, 0, 0, 4]) for _ in range(tiny)]
    table = pd.DataFrame({"x": NULLS[null](np.concatenate(parts))})
    table["g"] = np.repeat([f"g{i}" for i in range(len(parts))], list(map(len, parts)))
    table = table.sample(frac=1, random_state=seed) if interleaved else table
    files = [f"in{i}.parquet" for i in range(3)]
    for i, name in enumerate(files):
        table[i * len(table) // 3 : (i + 1) * len(table) // 3].to_parquet(name, index=False)
    options = {"null": null, **options}
    fits = fastmix.score(files, "out.parquet", column="x", by="g", add="pvalue", **options)
    scored = pd.read_parquet("out.parquet")
    assert_array_equal(scored.x, table.x)
    assert_as_alone(scored, fits, **options)
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlainModel, "of", lambda analysis: None)
        singly = fastmix.fit(table, column="x", by="g", **options).scorable()
    singly.save("fit.npz")
    for other in singly, fastmix.load("fit.npz"):
        expected = other.annotate(table, add="pvalue")[scored.columns].reset_index(drop=True)
        pd.testing.assert_frame_equal(scored, expected, rtol=1e-12, atol=1e-15)
        pd.testing.assert_frame_equal(fits.summary.to_pandas(), other.summary.to_pandas())
        assert other.totals == fits.totals
    called = (scored.qvalue_overall <= 0.05).groupby(scored.g).sum()
    summary = fits.summary.to_pandas().set_index("g")
    assert_array_equal(summary.discoveries_overall.fillna(0), called[summary.index])
    assert fits.totals[1:3] == ((scored.qvalue <= 0.05).sum(), called.sum())


@pytest.fixture
def table():
    rng, sizes = np.random.default_rng(0), [40_000, 36_000, *[400] * 30]
    frame = pd.DataFrame({"x": z_scores(rng, sum(sizes)), "g": np.repeat(range(32), sizes)})
    frame["y"], frame["depth"] = z_scores(rng, len(frame)), rng.integers(0, 10, len(frame))
    frame = pd.concat([frame[:75_000], frame[75_000:].sample(frac=1, random_state=0)])
    frame.to_parquet("in.parquet", index=False)
    return frame


def test_large_and_small_groups_with_a_filter_and_new_rows(table, monkeypatch):
    monkeypatch.setattr(runs, "BUFFER", 50_000)
    options = {"column": "x", "null": "normal", "by": "g", "where": "depth>0"}
    fits = fastmix.score("in.parquet", "out.parquet", add="pvalue", **options)
    assert len(fits.results.tallies.large) == 1
    scored = pd.read_parquet("out.parquet")
    assert scored.qvalue[scored.depth == 0].isna().all()
    assert_as_alone(scored[scored.depth > 0], fits, null="normal")
    for label, rows in fits.annotate(table[::9], column="y", where=[]).groupby("g"):
        assert_allclose(rows.qvalue, fits[label].score(rows.y).qvalue)
        assert_allclose(rows.lfdr, fits[label].score(rows.y).lfdr)


def test_temporary_files_go_with_the_fit(table, folder):
    fits = fastmix.score("in.parquet", "out.parquet", column="x", null="normal", by="g")
    assert [path.stat().st_mode & 0o777 for path in folder.iterdir()] == [0o700]
    blocked = fastmix.fit("in.parquet", column="x", null="normal", by="depth", block="g")[3]
    copies, expected = pickle.dumps((fits, blocked)), fits.summary
    interval = blocked.bootstrap(20, rng=0).confidence_interval
    del fits, blocked
    gc.collect()
    assert not list(folder.iterdir())
    fits, blocked = pickle.loads(copies)
    assert fits[7].pi1 == expected["pi1"][7].as_py()
    assert blocked.bootstrap(20, rng=0).confidence_interval == interval
    assert_allclose(fits.annotate(table).lfdr, pd.read_parquet("out.parquet").lfdr)


def test_no_room_for_temporary_files_is_named(table, monkeypatch):
    monkeypatch.setattr(tempfile, "tempdir", "in.parquet")
    with pytest.raises(InputError, match="Set TMPDIR"):
        fastmix.fit("in.parquet", column="x", null="normal", by="g")


@pytest.mark.parametrize("column", [["x", "Y"], "?"])
def test_several_columns_are_each_fitted_on_their_own(table, column):
    table = table[-12_000:].assign(g=table.g % 2)
    options = {"null": "normal", "add": "pvalue", "prefix": "fm_"}
    fits = fastmix.score(table, "out.parquet", column=column, by="g", **options)
    scored = pd.read_parquet("out.parquet")
    assert list(fits) == [("x", 0), ("x", 1), ("y", 0), ("y", 1)]
    assert fits.summary.column_names[:2] == ["column", "g"]
    for name in "xy":
        own = {group: fits[name, group] for group in (0, 1)}
        assert_as_alone(scored, own, column=name, prefix=f"fm_{name}_", null="normal")
    fits.save("fit.npz")
    assert_allclose(fastmix.load("fit.npz").annotate(table).y_lfdr, scored.fm_y_lfdr)
    assert_allclose(fits["y", 1].annotate(table).lfdr, fits["y", 1].score(table.y).lfdr)
    kept = fits.annotate(table, keep=["x_qvalue<0.1", "y_lfdr<0.9"])
    assert len(kept) == ((scored.fm_x_qvalue < 0.1) & (scored.fm_y_lfdr < 0.9)).sum() > 0


def test_each_column_takes_its_own_controls(table, capsys):
    table.rename(columns={"x": "z_a", "y": "z_b"})[:3_000].to_csv("in.csv", index=False)
    controls = np.random.default_rng(1).normal(size=(2_000, 2)) * [1, 3]
    pd.DataFrame(controls, columns=["z_a", "z_b"]).to_csv("null.csv", index=False)
    line = "score in.csv -o out.csv --column z_* --control null.csv --alternative two-sided"
    assert run([*line.split(), "--bootstrap", "10", "--summary", "s.csv"]) == 0
    scored = pd.read_csv("out.csv")
    for name, control in zip(["z_a", "z_b"], controls.T, strict=True):
        alone = fastmix.fit(scored[name], control=control, alternative="two-sided")
        assert_allclose(scored[f"{name}_qvalue"], alone.score(scored[name]).qvalue)
    assert pd.read_csv("s.csv").column.tolist() == ["z_a", "z_b"]
    assert run(line.replace("z_*", "t_*").split()) == 2
    assert "matches 't_*'" in capsys.readouterr().err


def test_a_matrix_is_fitted_by_column():
    z = z_scores(np.random.default_rng(0), 6_000).reshape(500, 12)
    fits = fastmix.fit(2 * z, se=2, null="normal")
    scores = fits.score(z, se=1)
    assert len(fits) == 12
    for index, column in enumerate(z.T):
        alone = fastmix.fit(column, null="normal")
        assert fits[index].pi1 == pytest.approx(alone.pi1)
        assert_allclose(scores.qvalue[:, index], alone.score(column).qvalue)
        assert_allclose(scores.lfdr[:, index], alone.score(column).lfdr)
    assert not hasattr(scores, "qvalue_overall")
    by = np.tile(np.arange(12), 500)
    long = fastmix.fit(z.ravel(), by=by, null="normal").score(z.ravel(), by=by)
    assert_allclose(long.qvalue, scores.qvalue.ravel())
    with pytest.raises(InputError, match="12 columns were fitted"):
        fits.score(z[:, :3], se=1)
