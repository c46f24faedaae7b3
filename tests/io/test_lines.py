"""Each line of text is a row, the header, counted as skipped, or the cause of a refusal."""

import bz2
import gzip
import lzma
import struct
import zlib

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import fastmix
from fastmix.base.errors import InputError
from fastmix.io import open_source
from tests.io.helpers import numbers, table

Z = np.random.default_rng(0).normal(size=300).round(4).tolist()
P = np.random.default_rng(0).random(300).round(4).tolist()
HEADER = "gene,z,note\n"
ROWS = [f"G{i},{z},text\n" for i, z in enumerate(Z)]
WHOLE = HEADER + "".join(ROWS)


def fit(path, column="z", **options):
    return fastmix.fit(path, column=column, null="normal", **options)


@pytest.mark.parametrize("column", ["z", None])
@pytest.mark.parametrize("at", [1, 20, 150, 299])
@pytest.mark.parametrize("mark", ["", "\ufeff"])
def test_joined_files_are_refused_at_the_second_header(file, mark, at, column):
    text = "".join([mark, HEADER, *ROWS[:at], mark, HEADER, *ROWS[at:]])
    with pytest.raises(InputError, match=f"row {at + 1} of .* second header"):
        fit(file(text), column)


def test_a_summary_below_does_not_become_the_table(file):
    rows = [*ROWS[:2], "G2,#DIV/0!,text\n", *ROWS[3:90]]
    with pytest.raises(InputError, match=r"row 3 of .* '#DIV/0!'"):
        fit(file(HEADER + "".join(rows) + "\nSummary,z,\nmean,0.4,\nsd,1.7,\n"))


def test_doubled_line_ends_add_no_rows(file):
    """As Python's csv module writes on Windows, unless it is given newline=""."""
    summary = fit(file(WHOLE.replace("\n", "\r\r\n").encode())).to_dict()
    assert (summary["n"], summary["n_missing"]) == (300, 0)
    assert summary["skipped_lines"] == {"empty": 301}


@pytest.mark.parametrize("title", ["My results", "Exported 2024-01-02\nn = 300"])
def test_a_title_with_a_word_for_each_column_is_no_header(file, title):
    fitted = fit(file(f"{title}\ngene\tz\n" + "".join(f"G\t{z}\n" for z in Z)), None)
    assert (fitted.to_dict()["column"], fitted.n) == ("z", 300)


def test_a_late_note_beside_the_table_is_named(file):
    rows = [f"G,{z},,{'check' * (i == 250)}\n" for i, z in enumerate(Z)]
    with pytest.raises(InputError, match=r"row 251 of .* in column 4, which needs a name"):
        fit(file("gene,z,,\n" + "".join(rows)))


def test_a_row_above_the_header_is_no_title(file):
    with pytest.raises(InputError, match=r"'G0,.*looks like a row"):
        fit(file("".join([ROWS[0], HEADER, *ROWS[1:]])))


def test_the_summary_counts_every_line_that_is_no_row(file):
    text = "".join(["My results\n\n", HEADER, *ROWS[:9], "\n,,\n# later\n", *ROWS[9:], "\n"])
    fitted = fit(file(text), None)
    summary = fitted.to_dict()
    assert summary["skipped_lines"] == {"above the header": 2, "comment": 1, "empty": 3}
    assert (summary["column"], summary["n_skipped_lines"], fitted.n) == ("z", 6, 300)
    assert "6 lines (above the header: 2, comment: 1, empty: 3)" in str(fitted)


@pytest.mark.parametrize("separator", " \t,")
@pytest.mark.parametrize("name", ['"g{}"', "100.1{}"])
@pytest.mark.parametrize("note", ['""', r'"a \"b\", c"'])
def test_r_tables_are_read_as_r_reads_them(file, separator, name, note):
    lines = [['"logFC"', '"t"', '"note"']]
    lines += [[name.format(i), "0.5", str(z), note] for i, z in enumerate(Z)]
    path = file("".join(separator.join(line) + "\n" for line in lines))
    found = table(open_source(path, ["t"]))
    assert (list(found), found["t"]) == (["", "logFC", "t", "note"], list(map(str, Z)))
    assert set(found["note"]) == {"" if note == '""' else 'a "b", c'}


@pytest.mark.parametrize("separator", " \t,")
def test_row_names_that_could_be_a_stray_separator_are_refused(file, separator):
    text = "logFC,t,note\n" + "".join(f"{i},0.5,{z},\n" for i, z in enumerate(Z))
    with pytest.raises(InputError, match="may be R's row names"):
        fit(file(text.replace(",", separator)), "t")


@pytest.mark.parametrize("separator", " \t;")
def test_a_decimal_comma_after_row_names_is_no_separator(file, separator):
    text = '"z"\n"a"_1,5\n"b"_-2,25\n'.replace("_", separator)
    assert numbers(file(text), "z").tolist() == [1.5, -2.25]


def test_a_separator_inside_a_cell_cannot_shift_a_row_into_its_blank_end(file):
    rows = [f"G{i},7,{z},\n" for i, z in enumerate(Z)]
    rows[250] = "G,250,7,0.5,\n"
    with pytest.raises(InputError, match=r"row 251 of .* 5 fields"):
        fit(file("gene,n,z,note\n" + "".join(rows)))


@pytest.mark.parametrize("with_two", [0.1, 0.9, 1])
def test_percolator_rows_with_several_proteins(file, with_two):
    proteins = ["A\tB" if i < 300 * with_two else "A" for i in range(300)]
    rows = [f"s{i}\t1\t{i}\t{z}\tK.PEP.R\t{proteins[i]}\n" for i, z in enumerate(Z)]
    path = file("SpecId\tLabel\tScanNr\tz\tPeptide\tProteins\n" + "".join(rows))
    found = table(open_source(path, ["z"]))
    assert (found["z"], found["Proteins"]) == (list(map(str, Z)), proteins)


def test_stray_quotes_swallow_no_rows(file):
    rows = [row.replace(",", "\t") for row in [HEADER, *ROWS]]
    rows[10], rows[200] = rows[10].replace("text", '"kinase'), rows[200].replace("text", 'B"')
    with pytest.raises(InputError, match=r"row 10 of .* opens a quote"):
        fit(file("".join(rows)))


@pytest.mark.parametrize(
    ("text", "label"),
    [
        (WHOLE + "Total,129.1,\n", "Total"),
        (WHOLE + '"Grand total","129.1"', None),
        (WHOLE + '\n"Mean:","0.1",""\nSD,1,\n' + ",,\n" * 9000, "Mean:"),
        (HEADER + "SUM,129.1,\n" + "".join(ROWS), "SUM"),
    ],
    ids=lambda value: repr(value)[-12:],
)
def test_a_total_is_refused_unless_a_filter_leaves_it_out(file, text, label):
    with pytest.raises(InputError, match=f"row '{label}' of" if label else "Grand total"):
        fit(file(text))
    if label == "Total":
        assert fit(file(text), where="gene!=Total").n == 300


def test_a_label_that_recurs_is_no_total(file):
    assert fit(file("kind,z\n" + "".join(f"mean,{z}\n" for z in Z))).n == 300


def test_bounds_are_read_where_that_is_cautious(file):
    spelled = ["<0.001", "< 2.2e-16", ">0.99", "1.0000000000000002", *P]
    path = file("gene,p\n" + "".join(f"G{i},{p}\n" for i, p in enumerate(spelled)))
    found, clean = (fastmix.fit(p, null="pvalue") for p in (path, [1e-3, 2.2e-16, 0.99, 1, *P]))
    assert (found.pi0, found.n, found.to_dict()["column"]) == (clean.pi0, 304, "p")
    fastmix.score(path, path.with_name("out.csv"), null="pvalue")
    assert numbers(path.with_name("out.csv"), "qvalue")[1] < 1e-12
    with pytest.raises(InputError, match="a bound is read only where it is cautious"):
        fit(path, "p")
    with pytest.raises(InputError, match=r"is 1\.01, but"):
        fastmix.fit([*P, 1.01], null="pvalue")


def test_a_column_with_bounds_does_not_pass_the_choice_to_its_neighbour(file):
    path = file("gene,p,maf\n" + "".join(f"G{i},<0.001,{p}\n" for i, p in enumerate(P)))
    with pytest.raises(InputError, match="one of 'p', 'maf'"):
        fastmix.fit(path, null="pvalue")


@pytest.mark.parametrize("column", ["z", None])
def test_perseus_annotations_are_counted_comments(file, column):
    text = "z\tGene\n#!{Type}E\tT\n#!{C:Group}a\t\n" + "".join(f"{z}\tg\n" for z in Z)
    summary = fit(file(text), column).to_dict()
    assert (summary["n"], summary["skipped_lines"]) == (300, {"comment": 2})


def test_text_that_a_number_would_change_stays_text(file):
    rows = [
        f"{i + 1}E1,{p}\n"
        for i, p in enumerate(["1e-400", "1e-900", *np.random.default_rng(0).random(99)])
    ]
    path = file("well,p\n" + "".join(rows))
    fastmix.score(path, path.with_name("out.parquet"), column="p", null="pvalue")
    found = pq.read_table(path.with_name("out.parquet")).to_pydict()
    assert (found["well"][:2], found["p"][:2]) == (["1E1", "2E1"], ["1e-400", "1e-900"])
    assert found["qvalue"][0] == found["qvalue"][1] < 1e-100


@pytest.mark.parametrize("first", ["0.03*", "#DIV/0!", "n.s.", "1.2.3", "?"])
def test_a_bad_first_value_of_a_list_is_no_header(file, first):
    with pytest.raises(InputError, match="neither a number nor a likely name"):
        fit(file("".join(f"{value}\n" for value in [first, *Z])), None)


def bgzip_block(text):
    deflated = zlib.compress(text, wbits=-15)
    start = b"\x1f\x8b\x08\x04" + bytes(5) + b"\xff\x06\x00BC\x02\x00"
    end = struct.pack("<II", zlib.crc32(text), len(text))
    return start + struct.pack("<H", len(deflated) + 25) + deflated + end


def test_bgzip_needs_its_last_block(file):
    blocks = [bgzip_block(line.encode()) for line in [HEADER, *ROWS, ""]]
    assert numbers(file(b"".join(blocks)), "z").tolist() == Z
    with pytest.raises(InputError, match="end-of-file block is missing"):
        fit(file(b"".join(blocks[:200])))


def pzstd(text):
    frame = pa.compress(text, "zstd", asbytes=True)
    return struct.pack("<III", 0x184D2A50, 4, len(frame)) + frame


@pytest.mark.parametrize(
    "compress",
    [lambda t: bz2.compress(t, 1), pzstd, lambda t: gzip.compress(t) + bytes(512), lzma.compress],
    ids=["bzip2 -1", "pzstd", "padded gzip", "xz"],
)
def test_compressed_files_are_read_to_their_last_stream(file, compress):
    text = WHOLE.encode()
    for content in (compress(text), compress(text[:2000]) + compress(text[2000:])):
        assert numbers(file(content), "z").tolist() == Z
    with pytest.raises(InputError, match=r"cut short|Truncated"):
        fit(file(compress(text)[:900]))


@pytest.mark.parametrize(
    ("content", "kind"),
    [
        (b"\xd0\xcf\x11\xe0" + bytes(99), r"\.xls"),
        (gzip.compress(b"X\n\0\0\0\x03"), r"\.rds"),
        (gzip.compress(b"a.csv".ljust(257, b"\0") + b"ustar"), "tar archive"),
        (b"\x93NUMPY\x01\x00", "NumPy"),
    ],
)
def test_other_formats_are_named(file, content, kind):
    with pytest.raises(InputError, match=kind):
        fit(file(content))
