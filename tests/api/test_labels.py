"""Labels, filters and `n_tests` keys mean the same in text, Parquet and frames."""

import datetime
import uuid
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmix
from fastmix import InputError
from fastmix.io import Filter, open_source
from tests import naive
from tests.io.helpers import batches

OPTIONS = {"column": "z", "null": "normal", "pi0": 1}
DAY = datetime.datetime(2020, 1, 2)

# Each column's text, and what a typed table holds for it.
COLUMNS = {
    "ok": (["TRUE", "false", "NA", "True"], pa.array([True, False, None, True])),
    "chr": (["1", "2.0", "", "10"], pa.array([1, 2, None, 10])),
    "dose": (["0.1", "1e-05", "NaN", "1"], pa.array([0.1, 1e-5, np.nan, 1], pa.float32())),
    "price": (["0.3", "1.1", "NA", "7"], pa.array([Decimal("0.3"), Decimal("1.1"), None, 7])),
    "site": ([" a", "a ", "NA", "b"], pa.array([" a", "a ", "NA", "b"])),
    "code": (["007", "7", "1.1", "1.10"], pa.array(["007", "7", "1.1", "1.10"])),
    "id": ([str(2**60 + i) for i in range(4)], pa.array([2**60 + i for i in range(4)])),
    "day": (
        ["2020-01-02", "2020-01-02T00:00:00", "", "2020-01-02 03:00:00.000"],
        pa.array([DAY, DAY, None, DAY.replace(hour=3)]),
    ),
}


@pytest.fixture(scope="module")
def forms(tmp_path_factory):
    """One table of 4 kinds of row, in every form."""
    folder, kinds = tmp_path_factory.mktemp("forms"), np.arange(400) % 4
    z = pa.array(naive.mixture(400, 0.2))
    text = pa.table({"z": z} | {n: pa.array(c[0]).take(kinds) for n, c in COLUMNS.items()})
    typed = pa.table({"z": z} | {n: c[1].take(kinds) for n, c in COLUMNS.items()})
    text.to_pandas().to_csv(folder / "a.csv", index=False)
    pq.write_table(typed, folder / "a.parquet")
    coded = pa.table({n: typed[n].dictionary_encode() for n in typed.column_names})
    frames = [text, coded, typed.to_pandas(), pl.from_arrow(typed)]
    return [folder / "a.csv", folder / "a.parquet", *frames]


@pytest.mark.parametrize(
    ("condition", "kinds"),
    [
        ("ok!=false", [0, 3]),
        ("ok=T", [0, 3]),
        ("ok=0", [1]),
        ("ok>0", [0, 3]),
        ("ok=NA", [2]),
        ("chr=2", [1]),
        ("chr=02", []),
        ("chr!=X", [0, 1, 3]),
        ("chr!=1.0", [1, 3]),
        ("chr!=NA", [0, 1, 3]),
        ("dose=0.1", [0]),
        ("dose<=0.1", [0, 1]),
        ("dose!=0.00001", [0, 3]),
        ("dose!~x", [0, 1, 3]),
        ("price<=0.3", [0]),
        ("price=1.10", [1]),
        ("site=a", [0, 1]),
        ("site!=b", [0, 1]),
        ("site=NA", [2]),
        ("site~^a$", [0, 1]),
        ("code=7", [1]),
        ("code=007", [0]),
        (f"id={2**60 + 1}", [1]),
        ("day=2020-01-02", [0, 1]),
        ("day!=2020-01-02T03:00:00", [0, 1]),
    ],
)
def test_a_filter_picks_the_same_rows(forms, condition, kinds):
    for data in forms:
        [batch] = batches(open_source(data, ["z"]))
        assert np.flatnonzero(Filter.parse(condition).mask(batch)[:4]).tolist() == kinds, data


@pytest.mark.parametrize(
    ("by", "sizes"),
    [
        ("ok", {"False": 100, "True": 200, "(missing)": 100}),
        ("chr", {"1": 100, "2": 100, "10": 100, "(missing)": 100}),
        ("dose", {"1e-05": 100, "0.1": 100, "1": 100, "(missing)": 100}),
        ("price", {"0.3": 100, "1.1": 100, "7": 100, "(missing)": 100}),
        ("site", {"a": 200, "b": 100, "(missing)": 100}),
        ("code", {"1.1": 100, "1.10": 100, "7": 100, "007": 100}),
        ("day", {"2020-01-02": 200, "2020-01-02 03:00:00": 100, "(missing)": 100}),
    ],
)
def test_the_groups_are_the_same(forms, by, sizes):
    for data in forms:
        groups = fastmix.fit(data, by=by, **OPTIONS).to_dict()["groups"]
        assert [(name, group["n"]) for name, group in groups.items()] == list(sizes.items()), data


def test_any_spelling_of_a_key_finds_its_group(forms):
    for data in forms:
        fits = fastmix.fit(data, by="chr", n_tests={1: 5000, "2": 700}, **OPTIONS)
        assert fits[1] is fits["1"] is fits[1.0] is fits[np.int8(1)] is fits["1.00"]
        assert fits[None] is fits["NA"] and "01" not in fits and 3 not in fits
        assert [fit.to_dict()["n_tests"] for fit in fits.values()] == [5000, 700, 100, 100]
        both = fastmix.fit(data, by=["ok", "chr"], n_tests={("true", "1"): 900}, **OPTIONS)
        assert both[True, 1].to_dict()["n_tests"] == 900


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"by": "site", "n_tests": {"A": 900}}, "names 'A', but the groups are 'a', "),
        ({"by": "chr", "n_tests": {1: 900, "1": 800}}, "two values for the group '1'"),
        ({"by": ["chr", "ok"], "n_tests": {1: 900}}, "names 1"),
        ({"n_tests": {1: 900}}, "needs by"),
    ],
)
def test_a_key_that_names_no_group_is_an_error(forms, options, message):
    with pytest.raises(InputError, match=message):
        fastmix.fit(forms[0], **OPTIONS, **options)


def test_controls_in_another_format_serve_their_own_group(forms):
    options = {"column": "z", "alternative": "greater", "by": "chr"}
    fits = fastmix.fit(forms[1], control=forms[0], **options)
    assert [fit.to_dict()["n_controls"] for fit in fits.values()] == [100] * 4


def test_groups_never_share_a_name():
    first, second = ["a,b", "a", "(missing)", None], ["c", "b,c", "c", "c"]
    data = pa.table({"z": naive.mixture(200), "g": first * 50, "h": second * 50})
    assert len(fastmix.fit(data, by=["g", "h"], **OPTIONS).to_dict()["groups"]) == 4


@pytest.mark.parametrize(
    "labels",
    [
        pd.cut(np.arange(300) - 200, 3),
        pd.arrays.IntervalArray.from_breaks([-20, -10, 5, 30], closed="left").repeat(100),
        pd.period_range("2020-11", periods=3, freq="M").repeat(100),
        [uuid.UUID(int=number) for number in range(3) for _ in range(100)],
    ],
    ids=["cut", "interval", "period", "uuid"],
)
def test_objects_label_groups_as_their_text_does(tmp_path, labels):
    frame = pd.DataFrame({"z": naive.mixture(300), "g": labels})
    expected = dict(list(frame.groupby("g", observed=True)))
    if frame.g.dtype == object:
        stored = pa.array([label.bytes for label in labels], pa.uuid())
        frame = pa.table({"z": frame.z, "g": stored})
    for output in (tmp_path / "out.csv", tmp_path / "out.parquet"):
        fits = fastmix.score(frame, output, by="g", **OPTIONS)
        assert list(fits) == list(expected)
        again = fastmix.fit(output, by="g", **OPTIONS)
        assert again.to_dict()["groups"] == fits.to_dict()["groups"]
        for label in expected:
            assert again[label].n == fastmix.fit(output, where=f"g={label}", **OPTIONS).n == 100
