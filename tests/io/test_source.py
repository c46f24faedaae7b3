import os
import pickle
from decimal import Decimal

import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from numpy.testing import assert_array_equal

from fastmix.base.errors import InputError
from fastmix.io import batch as batch_module
from fastmix.io import frames, is_table, open_source
from fastmix.io.parquet import reader as parquet_reader
from tests.io.helpers import batches, numbers, save, table


def test_tables_are_told_from_values(tmp_path):
    columns = {"z": [1.0]}
    frames = [pd.DataFrame(columns), pl.DataFrame(columns), pa.table(columns)]
    assert all(map(is_table, ["a", tmp_path, ["a", tmp_path], pa.record_batch(columns), *frames]))
    values = [[], [1.0], np.ones(2), pd.Series([1]), pl.Series([1]), pa.array([1]), None]
    assert not any(map(is_table, values))


@pytest.mark.parametrize("pattern", ["", "*", "chr*.pq", "**/*.pq", "chr[0-9]*"])
def test_files_come_in_natural_order_without_hidden_ones(tmp_path, pattern):
    for number in (10, 2, 1):
        save(tmp_path / f"chr{number}.pq", z=[number])
    save(tmp_path / "_temporary" / "chr3.pq", z=[3])
    (tmp_path / "_SUCCESS").touch()
    (tmp_path / ".chr1.pq.crc").touch()
    assert numbers(tmp_path / pattern).tolist() == [1, 2, 10]


def test_a_list_keeps_its_order_and_a_real_name_is_no_glob(tmp_path):
    files = [save(tmp_path / "b[1].txt", z=[2]), save(tmp_path / "a", z=[1])]
    assert numbers(files).tolist() == [2, 1]


def test_partition_folders_become_columns(tmp_path):
    save(tmp_path / "tissue=a%2Fb" / "chr=1" / "x.parquet", z=[1.0])
    save(tmp_path / "tissue=__HIVE_DEFAULT_PARTITION__" / "chr=2" / "x.parquet", z=[2.0])
    source = open_source(tmp_path / "tissue=*" / "*" / "*.parquet")
    assert table(source) == {"z": [2.0, 1.0], "tissue": [None, "a/b"], "chr": [2, 1]}
    assert source.value_columns(None) == ["z"]
    assert [len(batch) for batch in batches(source, ["chr"])] == [1, 1]
    one = open_source(tmp_path / "tissue=a%2Fb" / "chr=1" / "x.parquet")
    assert table(one) == {"z": [1.0], "tissue": ["a/b"], "chr": [1]}
    save(tmp_path / "stray.parquet", z=[3.0])
    with pytest.raises(InputError, match=r"stray.parquet is not in a tissue=\.\.\. folder"):
        open_source(tmp_path)


def test_a_large_file_is_shared_out_and_its_rows_keep_their_numbers(tmp_path, monkeypatch):
    monkeypatch.setattr(parquet_reader, "PART_ROWS", 1000)
    path = save(tmp_path / "a.parquet", row_group_size=400, z=np.arange(3000.0))
    parts = pickle.loads(pickle.dumps(open_source(path).parts))
    assert [part.size for part in parts] == [1200, 1200, 600]
    last = next(parts[2].batches())
    assert (last.numbers("z")[5], last.where(5)) == (2405, f"row 2,406 of {path}")


def test_batches_stay_small_when_repeated_strings_are_long(tmp_path, monkeypatch):
    monkeypatch.setattr(batch_module, "BATCH_BYTES", 100_000)
    monkeypatch.setattr(parquet_reader, "FIRST_BATCH_ROWS", 10)
    path = save(tmp_path / "a.parquet", z=np.ones(5000), text=["x" * 1000] * 5000)
    sizes = [len(batch) for batch in batches(open_source(path))]
    assert sum(sizes) == 5000 and 50 < max(sizes) <= 100


@pytest.mark.parametrize("kind", ["int8", "uint64", "float16", "float32", "float64", "string"])
def test_numbers_of_any_type_with_gaps(kind):
    values = pa.array([9, 9, 9, 1, None, 3] * 3).cast(pa.float64()).cast(kind)[3:]
    [batch] = batches(open_source(pa.table({"z": values})))
    assert_array_equal(batch.numbers("z"), ([9, 9, 9, 1, np.nan, 3] * 3)[3:])
    assert batch.numbers("z").dtype == np.float64 and not batch.numbers("z").flags.writeable


def test_decimals_and_categories_are_numbers():
    data = pa.table({"d": [Decimal("0.25"), None], "c": pa.array([2.5, None]).dictionary_encode()})
    assert_array_equal(numbers(data, "d"), [0.25, np.nan])
    assert_array_equal(numbers(data, "c"), [2.5, np.nan])


@pytest.mark.parametrize(
    ("values", "expected"),
    [
        (pa.array(["b", None, "NA", "b"]), ["b", None, None, "b"]),
        (pa.array(["b", None, "a"]).dictionary_encode(), ["b", None, "a"]),
        (pa.array([0.0, np.nan, None, -0.0]), [0.0, None, None, 0.0]),
        (pa.array([True, None]), [True, None]),
        (pa.nulls(2), [None, None]),
    ],
)
def test_labels(values, expected):
    codes, distinct = batches(open_source(pa.table({"g": values})))[0].labels("g")
    assert [distinct[code] for code in codes] == expected
    assert len(distinct) == len(set(expected))


def test_frames_of_each_library():
    columns = {"id": ["a", None], "z": [1.5, None]}
    for frame in (pd.DataFrame(columns), pl.DataFrame(columns), pa.record_batch(columns)):
        assert table(open_source(frame)) == columns
    mixed = pd.DataFrame({"chr": [1, "X"], 0: [1.0, 2.0]})
    assert table(open_source(mixed)) == {"chr": ["1", "X"], "0": [1.0, 2.0]}
    assert mixed["chr"].tolist() == [1, "X"]


def test_a_part_of_a_frame_is_pickled_without_the_rest(monkeypatch):
    monkeypatch.setattr(frames, "PART_ROWS", 1000)
    pickled = pickle.dumps(open_source(pa.table({"z": np.arange(1e5)})).parts[3])
    assert len(pickled) < 12_000
    assert next(pickle.loads(pickled).batches()).numbers("z")[0] == 3000


def test_choosing_columns():
    source = open_source(pa.table({"id": ["a"], "P.Value": [0.1], "b": [1], "B": [2]}))
    assert [source.resolve(name) for name in ("p.value", "b", "B")] == ["P.Value", "b", "B"]
    assert source.value_columns("*") == ["P.Value", "b", "B"]
    with pytest.raises(InputError, match=r"no column 'z'; its columns are 'id', 'P\.Value'"):
        source.resolve("z")
    with pytest.raises(InputError, match="3 numeric columns, so give `column`"):
        source.value_columns(None)
    with pytest.raises(InputError, match="ambiguous"):
        open_source(pa.table({"ab": [1], "AB": [2]})).resolve("Ab")


def test_a_matrix_leaves_out_row_numbers_and_refuses_text():
    numbered = pa.table({"gene": [1, 2, 3], "a": [0.5, 1, 2], "b": [1.0, 2, 3]})
    assert open_source(numbered).value_columns("*") == ["a", "b"]
    counts = pa.table({"a": [1, 2, 3], "b": [4, 4, 5]})
    assert open_source(counts).value_columns("*") == ["a", "b"]
    with pytest.raises(InputError, match="column 'note' must be numbers"):
        open_source(counts.append_column("note", [["x"] * 3])).value_columns("*")


@pytest.mark.parametrize(
    ("other", "message"),
    [
        ({"z": [1.0]}, "only one has the column 'id'"),
        ({"id": ["b"], "z": ["1"]}, "column 'z' is string and double"),
    ],
)
def test_files_that_disagree(tmp_path, other, message):
    save(tmp_path / "a.parquet", id=["a"], z=[1.0])
    save(tmp_path / "b.parquet", **other)
    with pytest.raises(InputError, match=f"b.parquet and .*a.parquet disagree: {message}"):
        open_source(tmp_path)


def test_inputs_that_cannot_be_read(tmp_path):
    good = save(tmp_path / "good.parquet", z=[1.0])
    (tmp_path / "cut.parquet").write_bytes(good.read_bytes()[:-20])
    (tmp_path / "text.csv").write_text("z\n1\n")
    (tmp_path / "empty").touch()
    (tmp_path / "folder").mkdir()
    (tmp_path / "link").symlink_to(good)
    os.mkfifo(tmp_path / "pipe")
    save(tmp_path / "rowless", z=pa.array([], pa.float64()))
    cases = {
        "absent": "absent does not exist",
        "x*": "no files match",
        "folder": "there are no files in",
        "empty": "empty is empty",
        "rowless": "rowless has no rows",
        "cut.parquet": "cannot read .*cut.parquet",
        "pipe": "pipe or a device",
        "good.parquet link": "given twice",
        "good.parquet text.csv": "one is Parquet and the other is text",
    }
    for names, message in cases.items():
        with pytest.raises(InputError, match=message) as caught:
            open_source([tmp_path / name for name in names.split()])
        assert "\n" not in str(caught.value)
    assert numbers([tmp_path / "rowless", good]).tolist() == [1]
    with pytest.raises(InputError, match="only s3:// and gs://"):
        open_source("ftp://127.0.0.1/a.csv")


@pytest.mark.parametrize("damage", [slice(4, 40), slice(2000, 2010)])
def test_a_corrupt_page_names_its_file(tmp_path, damage):
    path = tmp_path / "part7.parquet"
    pq.write_table(pa.table({"z": np.arange(1e4)}), path, write_page_checksum=True)
    content = bytearray(path.read_bytes())
    content[damage] = b"\xff" * (damage.stop - damage.start)
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"cannot read .*part7\.parquet") as caught:
        numbers(tmp_path, "z")
    assert "\n" not in str(caught.value)


def test_a_change_is_noticed_even_with_the_same_size_and_time(tmp_path):
    path = save(tmp_path / "a.parquet", z=[1.0])
    before, source = path.stat(), open_source(path)
    while path.stat().st_ctime_ns == before.st_ctime_ns:
        save(path, z=[2.0])
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert path.stat().st_size == before.st_size
    with pytest.raises(InputError, match=r"a\.parquet changed while it was being read"):
        batches(source)


def test_a_change_in_the_middle_of_reading_is_noticed(tmp_path):
    path = tmp_path / "a.csv"
    path.write_text("z\n1\n")
    reading = open_source(path).parts[0].batches()
    next(reading)
    path.write_text("z\n1\n2\n")
    with pytest.raises(InputError, match="changed"):
        list(reading)


@pytest.mark.parametrize("name", ["a.parquet", "a.csv", "a.csv.gz"])
def test_progress_adds_up_to_the_size(tmp_path, monkeypatch, name):
    from fastmix.io import write_table
    from fastmix.io.text import reader as text_reader

    amounts = []
    for module in (parquet_reader, text_reader):
        monkeypatch.setattr(module, "report", amounts.append)
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 50_000)
    write_table({"z": np.arange(1e5)}, tmp_path / name)
    source = open_source(tmp_path / name)
    batches(source)
    assert len(amounts) > 1 and min(amounts) >= 0 and sum(amounts) == source.parts[0].size
