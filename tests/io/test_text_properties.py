"""Whatever happens to a text file, it gives exactly its rows or a refusal in one line."""

import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmix.io.text import reader as text_reader
from fastmix.io.text.blocks import ANY_BLANKS, Cells
from fastmix.kernels.delimited import BEYOND, LINE, TEXT
from tests.io.dialects import COMPRESSIONS, Sample, damaged, read

SEEDS = range(80)
DAMAGES = ["joined", "gaps", "footer", "quotes", "fused", "short", "long", "header below"]


@pytest.fixture
def samples(monkeypatch):
    def draw():
        for seed in SEEDS:
            rng = random.Random(seed)
            monkeypatch.setattr(text_reader, "BLOCK_BYTES", rng.choice([300, 1 << 20]))
            yield seed, rng, Sample.draw(rng)

    monkeypatch.setattr(text_reader, "BYTES_PER_COLUMN", 0)
    return draw()


def assert_whole(found, sample, text, rows, seed):
    names, found_rows, skipped = found
    assert (names, found_rows) == (sample.names, rows), seed
    inside = sum(cell.count("\n") for row in rows for cell in row)
    assert len(text.encode().splitlines()) == 1 + len(rows) + inside + skipped, seed


def test_every_dialect_is_read(samples, tmp_path):
    for seed, rng, sample in samples:
        text, rows = damaged(sample, None, rng)
        compress = rng.choice([bytes, rng.choice(COMPRESSIONS)])
        (tmp_path / "table").write_bytes(compress(text.encode()))
        found = read(tmp_path / "table")
        # Row names beside a last column that is blank and unquoted could be either.
        if found or not (sample.row_names and not any(row[-1] for row in rows)):
            assert found, seed
            assert_whole(found, sample, text, rows, seed)


@pytest.mark.parametrize("damage", DAMAGES)
def test_damage_loses_nothing_in_silence(samples, tmp_path, damage):
    for seed, rng, sample in samples:
        text, rows = damaged(sample, damage, rng)
        (tmp_path / "table").write_bytes(text.encode())
        if found := read(tmp_path / "table"):
            assert_whole(found, sample, text, rows, seed)


def test_a_compressed_file_that_is_cut_short_is_refused(samples, tmp_path):
    for seed, rng, sample in samples:
        whole = rng.choice(COMPRESSIONS)(damaged(sample, None, rng)[0].encode()).rstrip(b"\0")
        (tmp_path / "table").write_bytes(whole[: rng.randrange(len(whole))])
        assert read(tmp_path / "table") is None, seed


def test_plain_text_that_is_cut_short_keeps_its_whole_rows(samples, tmp_path):
    """A cut within the last cell leaves a file that could have been written so."""
    for seed, rng, sample in samples:
        top, lines = sample.lines()
        kept = rng.randrange(3, len(lines))
        stump = lines[kept][: rng.randrange(len(lines[kept]) + 1)]
        (tmp_path / "table").write_bytes((sample.text(top + lines[:kept]) + stump).encode())
        if found := read(tmp_path / "table"):
            assert (found[0], found[1][:kept]) == (sample.names, sample.rows[:kept]), seed
            assert [row[:-1] for row in found[1][kept:]] in ([], [sample.rows[kept][:-1]]), seed


@given(
    text=st.text('a1 ,\t"\\\n\r', max_size=30),
    separator=st.sampled_from([",", "\t", " ", ANY_BLANKS]),
    reach=st.sampled_from([LINE, TEXT, BEYOND]),
)
def test_the_splitter_keeps_every_letter_in_order(text, separator, reach):
    block = text.encode() + b"\n"
    split = Cells.split(block, separator, reach)
    split.cells.validate(full=True)
    used = block[: split.consumed[-1]].decode()
    assert reach == BEYOND or len(used) == len(block)
    letters = [[c for c in s if c.isalnum()] for s in ("".join(split.cells.to_pylist()), used)]
    assert letters[0] == letters[1]
