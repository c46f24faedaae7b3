"""The quick ways with text give what the general ones do."""

import gzip
import random
from collections import Counter
from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from fastmix import InputError
from fastmix.base.workers import Workers
from fastmix.io import Annotation, Batch, open_sink, open_source
from fastmix.io.columns import from_strings
from fastmix.io.sinks import endings
from fastmix.io.spelling import PVALUE_BOUNDS, PlainNumbers, without_missing
from fastmix.io.text import layout as layouts
from fastmix.io.text import reader as text_reader
from fastmix.io.text.blocks import ANY_BLANKS
from fastmix.io.text.layout import Layout
from fastmix.io.text.plain import PlainBlock
from fastmix.io.text.rows import BadRow, parse
from fastmix.io.text.types import Fits, Survey
from fastmix.kernels.delimited import TEXT
from tests.io.dialects import Sample, damaged
from tests.io.helpers import copy, decoding
from tests.io.test_text_properties import DAMAGES

ADDED = {"x": pa.float64(), "call": pa.bool_(), "k": pa.int8(), "tiny": pa.float64()}


@contextmanager
def general_ways():
    with decoding(), pytest.MonkeyPatch.context() as patch:
        patch.setattr(PlainBlock, "of", lambda *_: None)
        patch.setattr(Batch, "plain_numbers", lambda *_: None)
        yield


def both(function):
    """The result or the message, once it is the same either way."""

    def outcome():
        try:
            return function()
        except (InputError, BadRow) as error:
            return str(error)

    quick = outcome()
    with general_ways():
        assert quick == outcome()
    return quick


def test_outputs_and_errors_are_the_same(tmp_path, monkeypatch):
    monkeypatch.setattr(text_reader, "BYTES_PER_COLUMN", 0)
    monkeypatch.setattr(endings, "CAPACITY", 50)
    ways, lines = Counter(), PlainBlock.lines

    def counted(block, separator):
        ways[(found := lines(block, separator)) is not None] += 1
        return found

    monkeypatch.setattr(PlainBlock, "lines", counted)

    def write(path, keeps, select, threads):
        def annotate(batch):
            z = batch.numbers("z")
            call = np.where(np.isnan(z), z, z > 0)
            return [z, call, z.round(), -z / 3e5], z > 0 if keeps else None

        source = open_source(tmp_path / "table", ["z"])
        select = source.names[::-2] if select else None
        with open_sink(source, path) as sink:
            annotation = Annotation(annotate, ADDED, ["z"], "", not keeps, select=select)
            rows = sink.write(annotation, Workers(threads))
        return rows, (gzip.decompress if path.suffix == ".gz" else bytes)(path.read_bytes())

    for seed in range(150):
        rng = random.Random(seed)
        monkeypatch.setattr(text_reader, "BLOCK_BYTES", rng.choice([300, 1 << 20]))
        sample = Sample.draw(rng)
        sample.quoting = rng.choice(["needed", "needed", sample.quoting])
        text, _ = damaged(sample, rng.choice([None, None, rng.choice(DAMAGES)]), rng)
        (tmp_path / "table").write_bytes(rng.choice([bytes, gzip.compress])(text.encode()))
        path = tmp_path / rng.choice(["out.csv", "out.tsv", "out.tsv.gz", "out.parquet"])
        choices = path, rng.random() < 0.3, rng.random() < 0.2, rng.choice([1, 2])
        ways[type(both(lambda choices=choices: write(*choices)))] += 1
    assert ways[True] > 100 and min(ways[False], ways[str]) > 5 and ways[tuple] > 100


def test_a_line_is_its_own_text_and_then_the_scores(file, tmp_path):
    rows = [(f" é{i}#", f"{i / 8:.4f}", "x" * (i % 90)) for i in range(500)]
    path = file("id\tz\tnote\r\n" + "\r\n".join(map("\t".join, rows)))
    copy(path, tmp_path / "out.csv")
    expected = [",".join([*row, f"{i / 4:g}"]) for i, row in enumerate(rows)]
    assert (tmp_path / "out.csv").read_bytes().decode().split("\n") == [
        "id,z,note,twice",
        *expected,
        "",
    ]


@settings(max_examples=300)
@given(
    rows=st.lists(
        st.lists(st.sampled_from(["", " ", "a", "#", "12" * 20]), min_size=1, max_size=3)
    ),
    width=st.integers(1, 3),
    is_even=st.booleans(),
    separator=st.sampled_from([",", "\t", " ", ANY_BLANKS]),
    endings=st.lists(st.sampled_from(["\n", "\r\n", "\r"]), min_size=1, max_size=2),
)
def test_any_block_is_parsed_alike(rows, width, is_even, separator, endings):
    rows = [(row * 3)[:width] if is_even else row for row in [["a"], *rows]]
    lines = (separator[0].join(row) + endings[i % len(endings)] for i, row in enumerate(rows))
    block, layout = "".join(lines).encode(), Layout(tuple("xyz"[:width]), separator)

    def parsed():
        table, skipped, rest = parse(block, layout, list(layout.names[::-1]), TEXT)
        return table.to_pydict(), +skipped, rest

    both(parsed)


NUMERALS = st.one_of(
    st.from_regex(r"-?(0|[1-9][0-9]{0,8})(\.[0-9]{1,12})?([eE][-+][0-9]{1,2})?", fullmatch=True),
    st.integers(-(10**19), 10**19).map(str),
    st.floats().map(repr),
    st.text("019.-+eE ", max_size=5),
    st.sampled_from(["NA", "", "-0", "007", "1E1", "1e-400", "<0.001", "1.10", "1.1", "1e+0:"]),
)


@settings(max_examples=300)
@given(
    cells=st.lists(NUMERALS, min_size=1, max_size=4),
    usual=st.sampled_from(["7", "0.5"]),
    name=st.sampled_from(["p", ""]),
    bounds=st.sampled_from([None, PVALUE_BOUNDS]),
)
def test_numbers_and_their_types_are_read_alike(cells, usual, name, bounds):
    plain = PlainNumbers.of(from_strings(cells))
    for index in set(range(len(cells))) - set(plain.others):
        assert repr(float(plain.numbers[index])) == repr(float(cells[index]))

    def batch():
        return Batch(pa.record_batch([from_strings([usual] * 5 + cells)], [name]), "in", 0, ".")

    both(lambda: repr(batch().numbers(name, bounds).tolist()))
    both(lambda: repr(batch().comparable(name).tolist()))
    both(lambda: Survey({name: Fits.FLOAT | Fits.INTEGER | Fits.NOTHING}).seeing(batch()))


def test_a_slice_keeps_its_values_beside_missing_ones():
    text = from_strings(["1", "2", "", "5", "NA", "6"])[1:]
    assert without_missing(text).to_pylist() == ["2", None, "5", None, "6"]


def test_usual_numbers_are_read_by_the_kernel():
    cells = ["0", "-12", "0.025869", "5.501e-10", "-1.5E+07", "999999999999999"]
    assert PlainNumbers.of(from_strings(cells)).numbers.tolist() == list(map(float, cells))


@settings(max_examples=400)
@given(
    header=st.lists(
        st.sampled_from(["z", "Z", "id", "", '"a b"', "#", "specid", "proteins"]),
        min_size=1,
        max_size=3,
    ),
    cells=st.lists(
        st.sampled_from(["1", "-0.5", "2e-3", "NA", "3", "0.25", "g"]), min_size=12, max_size=12
    ),
    odd=st.sampled_from(["7", "", " ", "#x", "1,5", '"1,5"', "a\tb", "z", "DefaultDirection", '"']),
    place=st.integers(0, 11),
    separator=st.sampled_from("\t,"),
)
def test_the_first_row_of_a_regular_file_gives_its_layout(header, cells, odd, place, separator):
    header, cells[place] = header if "z" in header else [*header[1:], "z"], odd
    rows = [header, *(cells[start:][: len(header)] for start in range(0, 12, 3))]
    text = "".join(separator.join(row) + "\n" for row in rows).encode()

    def found():
        try:
            return layouts.find_layout(iter([text]), "in", "z")
        except InputError as error:
            return str(error)

    quick = found()
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(layouts, "_is_regular", lambda *_: False)
        assert quick == found()
