"""Copied column chunks read as the input's do, and as those that were encoded again."""

import json
import os

import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import fastmix
from fastmix import InputError
from fastmix.base.workers import Workers
from fastmix.io.parquet import chunks, pages, thrift
from fastmix.io.parquet import reader as parquet_reader
from fastmix.io.parquet.fields import Chunk, Column, File, Group, Page, Places
from fastmix.io.parquet.footer import chunk_start
from fastmix.io.sinks import splice
from tests.io import test_random_tables as random_tables
from tests.io.helpers import copy, writers_used
from tests.io.test_random_tables import EXAMPLES, OPTIONS, N, Z, exactly, or_reject, tables

SCORES = ["qvalue", "lfdr", "posterior"]
ROWS = 5000
TABLE = pa.table(
    {
        "id": np.arange(ROWS),
        "z": np.random.default_rng(0).normal(size=ROWS),
        "gene": [f"g{i // 10}" for i in range(ROWS)],
        "nested": [{"a": [i, None], "b": str(i)} for i in range(ROWS)],
    }
)


@pytest.fixture(autouse=True)
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def footer_of(path):
    with open(path, "rb") as file:
        content = file.read()
    start = len(content) - 8 - int.from_bytes(content[-8:-4], "little")
    return content[:start], thrift.read_struct(content, start)[0]


def rewrite(path, body, footer):
    footer = thrift.encoded(footer)
    with open(path, "wb") as file:
        file.write(body + footer + len(footer).to_bytes(4, "little") + b"PAR1")


def in_duckdb(query):
    with duckdb.connect(config={"threads": 1}) as connection:
        return connection.execute(query).fetchall()


def in_pyarrow(path, names):
    table = random_tables.read(path)
    return [(table[name].type, exactly(table[name])) for name in names]


def in_polars(path, names):
    frame = pl.read_parquet(path)
    return [(frame[name].dtype, repr(frame[name].to_list())) for name in names]


def in_pandas(path, names):
    frame = pd.read_parquet(path)
    return [(str(frame[name].dtype), repr(frame[name].tolist())) for name in names]


def as_duckdb_text(path, names):
    columns = ", ".join(f'typeof("{name}"), "{name}"::varchar' for name in names)
    return in_duckdb(f"select {columns} from '{path}'")


@settings(max_examples=EXAMPLES // 2)
@given(
    table=tables(),
    writer=st.sampled_from(random_tables.WRITERS),
    seed=st.integers(0, 1000),
    reverse=st.booleans(),
)
def test_every_library_reads_what_it_read_before(tmp_path_factory, table, writer, seed, reverse):
    folder = tmp_path_factory.mktemp("splice")
    source, output = folder / "in.parquet", folder / "out.parquet"
    or_reject(writer, table, source, np.random.default_rng(seed))
    or_reject(random_tables.read, source)
    names = table.column_names[:0:-1] if reverse else table.column_names
    with writers_used() as used:
        fitted = fastmix.score(source, output, select=names if reverse else None, **OPTIONS)
    assert used == ["SplicingWriter"]
    assert pq.read_schema(output).names == [*names, *SCORES]
    scores = folder / "scores.parquet"
    pq.write_table(pa.table({name: fitted.score(Z)[name] for name in SCORES}), scores)
    for reader in (in_pyarrow, in_polars, in_pandas, as_duckdb_text):
        try:
            expected = reader(source, names)
        except (Exception, pl.exceptions.PanicException):  # Not every library takes every type.
            continue
        assert reader(output, names) == expected
        assert reader(output, SCORES) == reader(scores, SCORES)


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("room", [3, 300, 1 << 16])
def test_new_columns_of_every_kind(monkeypatch, room, threads):
    """Dictionaries that fill at once, later or never; pages that are cut, empty or put aside."""
    monkeypatch.setattr(pages, "MAX_CODES", room)
    monkeypatch.setattr(splice, "HELD_BYTES", 2000)
    monkeypatch.setattr("fastmix.io.batch.BATCH_ROWS", 211)
    z = TABLE["z"].to_numpy().copy()
    z[:250] = z[2000:4000] = z[::7] = np.nan
    added = {"x": pa.float64(), "zero": pa.float64(), "k": pa.int8(), "call": pa.bool_()}

    def annotate(batch):
        z = batch.numbers("z")
        return [z, z * 0, z.round(), np.where(np.isnan(z), z, z > 1)], None

    pq.write_table(pa.table({"z": z}), "in", row_group_size=2000, write_page_index=True)
    assert copy("in", "out.parquet", annotate, added, Workers(threads), every_row=True) == ROWS
    copy("in", "general.parquet", annotate, added)
    for reader in (in_pyarrow, in_polars, in_pandas, as_duckdb_text):
        assert reader("out.parquet", added) == reader("general.parquet", added)
    file = pq.ParquetFile("out.parquet")
    for index in range(3):
        group = file.read_row_group(index)
        for place, name in enumerate(added, 1):
            noted = file.metadata.row_group(index).column(place).statistics
            values = group[name].drop_null().to_pylist()
            assert noted.null_count == group[name].null_count
            assert (noted.min, noted.max) == (min(values, default=None), max(values, default=None))
    assert sorted(os.listdir()) == ["general.parquet", "in", "out.parquet"]


@pytest.mark.parametrize("block", [333, 1 << 20])
def test_chunks_and_indexes_are_the_inputs_own(monkeypatch, block):
    monkeypatch.setattr(chunks, "BLOCK_BYTES", block)
    pq.write_table(
        TABLE,
        "in",
        row_group_size=2000,
        data_page_size=500,
        write_batch_size=100,
        write_page_index=True,
        write_page_checksum=True,
        sorting_columns=[pq.SortingColumn(0)],
    )
    fastmix.score("in", "out.parquet", **OPTIONS)
    (old, before), (new, after) = footer_of("in"), footer_of("out.parquet")

    def stored(body, chunk):
        column = chunk[Chunk.COLUMN]
        bounds = body[chunk[Chunk.BOUNDS] :][: chunk[Chunk.BOUNDS_BYTES]]
        return body[chunk_start(column) :][: column[Column.STORED_BYTES]], bounds

    for one, other in zip(before[File.GROUPS], after[File.GROUPS], strict=True):
        assert one[Group.SORTING] == other[Group.SORTING]
        for pair in zip(one[Group.CHUNKS], other[Group.CHUNKS], strict=False):
            assert stored(old, pair[0]) == stored(new, pair[1])
        for chunk in other[Group.CHUNKS]:  # The pages that the index lists fill the chunk.
            column = chunk[Chunk.COLUMN]
            at = column[Column.DATA]
            for place in thrift.read_struct(new, chunk[Chunk.PLACES])[0][Places.PAGES]:
                assert place[Places.OFFSET] == at
                header, at = thrift.read_struct(new, at)
                at += header[Page.STORED_BYTES]
                assert at == place[Places.OFFSET] + place[Places.STORED_BYTES]
            assert at == chunk_start(column) + column[Column.STORED_BYTES]
    found = pl.scan_parquet("out.parquet").filter(pl.col("id") == 4321).collect()
    assert found["gene"].to_list() == ["g432"]
    fastmix.score("in", "out.parquet", select="z,id", **OPTIONS)
    assert not pq.read_metadata("out.parquet").row_group(0).sorting_columns


def test_bloom_filters_still_answer():
    pq.write_table(TABLE, "plain.parquet")
    in_duckdb("copy (from 'plain.parquet') to 'in.parquet' (row_group_size 2048)")
    fastmix.score("in.parquet", "out.parquet", **OPTIONS)
    for gene in ("g3", "g499", "absent"):
        probe = "select bloom_filter_excludes from parquet_bloom_probe('{}', 'gene', '{}')"
        found = in_duckdb(probe.format("out.parquet", gene))
        assert found == in_duckdb(probe.format("in.parquet", gene)) and (True,) in found
    assert in_duckdb("select count(*) from 'out.parquet' where gene = 'g499'") == [(10,)]


def test_files_in_any_order_of_columns_make_one_file_or_parts(monkeypatch):
    monkeypatch.setattr(parquet_reader, "PART_ROWS", 1000)
    os.makedirs("in/k=1"), os.makedirs("in/k=2")
    with pq.ParquetWriter("in/k=1/a", TABLE.schema, write_page_index=True) as writer:
        for rows in (TABLE[:1000], TABLE[:0], TABLE[1000:3000]):
            writer.write_table(rows)
    pq.write_table(TABLE[3000:].select([3, 2, 1, 0]), "in/k=2/b", compression="zstd")
    with writers_used() as used:
        fastmix.score("in", "out/", **OPTIONS)
        fastmix.score("in", "out.parquet", select=TABLE.column_names, **OPTIONS)
        fastmix.score("in", "general.parquet", **OPTIONS)
    assert used == ["SplicingWriter"] * 4 + ["RowWriter"]
    expected = pq.read_table("general.parquet")
    assert expected.select(range(4)).equals(TABLE)
    assert pq.read_table("out.parquet").equals(expected.drop_columns("k"))
    assert pq.read_table("out").to_pydict() == expected.to_pydict()


def test_notes_are_kept_and_the_run_is_recorded():
    table = pa.table({"z": Z}, metadata={"lab": "ours", "fastmix": "an older run"})
    pq.write_table(table, "in.parquet")
    fastmix.score("in.parquet", "out.parquet", **OPTIONS)
    for notes in (pq.read_metadata("out.parquet").metadata, pq.read_schema("out.parquet").metadata):
        assert notes[b"lab"] == b"ours"
        assert json.loads(notes[b"fastmix"])["inputs"] == ["in.parquet"]


@pytest.mark.parametrize("oddity", ["file", "group", "chunk", "column", "old writer", "writers"])
def test_what_is_not_understood_is_encoded_again(oddity):
    for name in "ab":
        pq.write_table(TABLE, name)
    body, footer = footer_of("b")
    chunk = footer[File.GROUPS][0][Group.CHUNKS][1]
    places = {"file": footer, "group": footer[File.GROUPS][0], "chunk": chunk}
    if "writer" in oddity:
        footer[File.WRITER] = b"parquet-mr version 1.2.8" if oddity == "old writer" else b"another"
    else:
        places.get(oddity, chunk[Chunk.COLUMN]).put(99, thrift.I64, 4)
    rewrite("b", body, footer)
    inputs = ["a", "b"] if oddity == "writers" else ["b"]
    with writers_used() as used:
        fastmix.score(inputs, "out.parquet", **OPTIONS)
    assert used == ["RowWriter"]
    assert pq.read_table("out.parquet").select(range(4)) == pa.concat_tables([TABLE] * len(inputs))


def test_many_tiny_row_groups_are_joined():
    pq.write_table(TABLE.select(["z"]), "in", row_group_size=50)
    fastmix.score("in", "out.parquet", **OPTIONS)
    assert pq.read_metadata("out.parquet").num_row_groups == 1


def test_damage_in_a_copied_page_is_noticed_by_its_checksum():
    pq.write_table(TABLE, "in", write_page_checksum=True)
    body, footer = footer_of("in")
    column, body = footer[File.GROUPS][0][Group.CHUNKS][2][Chunk.COLUMN], bytearray(body)
    body[chunk_start(column) + column[Column.STORED_BYTES] - 1] ^= 1
    rewrite("in", bytes(body), footer)
    with pytest.raises(InputError, match=r"cannot read in: .* does not match its checksum"):
        fastmix.score("in", "out.parquet", **OPTIONS)
    assert os.listdir() == ["in"]


@pytest.mark.parametrize("writer", random_tables.WRITERS)
def test_a_footer_is_written_as_it_was_read(writer):
    writer(TABLE[:N], "in.parquet", np.random.default_rng(0))
    rewrite("again", *footer_of("in.parquet"))
    with open("in.parquet", "rb") as one, open("again", "rb") as other:
        assert one.read() == other.read()


@pytest.mark.parametrize("keep", [None, "z>-9"])
def test_scores_are_stored_compactly(keep):
    z = fastmix.simulate(200_000, rng=0).z.round(3)
    pq.write_table(pa.table({"z": z}), "in")
    fastmix.score("in", "out.parquet", keep=keep, select=[], **OPTIONS)
    assert pq.read_schema("out.parquet").names == SCORES
    assert os.path.getsize("out.parquet") < 8 * len(z)
    pq.write_table(TABLE, "in")
    copy("in", "out.parquet", every_row=not keep)  # All distinct, so codes would only add.
    assert not pq.read_metadata("out.parquet").row_group(0).column(5).has_dictionary_page
    assert pq.read_table("out.parquet")["twice"].to_pylist() == list(2 * TABLE["z"].to_numpy())
