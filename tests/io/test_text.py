import bz2
import csv
import gzip
import io

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_array_equal

from fastmix.base.errors import InputError
from fastmix.io import open_source
from fastmix.io.text import reader as text_reader
from tests.io.helpers import batches, numbers, table

FORMS = {
    "commas": "id,z\na,1.5\nb,-2\n",
    "no last line break": "id\tz\na\t1.5\nb\t-2",
    "CRLF": "id,z\r\na,1.5\r\nb,-2\r\n",
    "CR": "id,z\ra,1.5\rb,-2\r",
    "byte-order mark": "\ufeffz,id\n1.5,a\n-2,b\n",
    "semicolons and decimal commas": "id;z\na;1,5\nb;-2\n",
    "quoted decimal commas": 'id,z\na,"1,5"\nb,"-2,0"\n',
    "one column of decimal commas": "z\n1,5\n-2,0\n",
    "pipes": "id|z\na|1.5\nb|-2\n",
    "spaces and quotes": '"id" "z"\n"a b" 1.5\n"c" -2\n',
    "aligned": "   id      z \n    a    1.5 \n   bb \t   -2 \n",
    "spaces around an empty cell": '"id" n z\n"a"  1.5\n"b" x -2\n',
    "padded": 'id , z\n "a, b" , 1.5\nc , \u22122\n',
    "R's row names": "z\tn\ng1\t1.5\tx\ng2\t-2\ty\n",
    "row names and trailing separators": "z,n,\ng1,1.5,x,\ng2,-2,y,\n",
    "R's row numbers": '"z"\n"1" 1.5\n"2" -2\n',
    "empty first name": '"","z"\n"1",1.5\n"2",-2\n',
    "#CHROM": "##z is a score\n" * 5000 + "#CHROM\tz\nX\t1.5\nY\t-2\n",
    "NumPy's header": "# z\n1.5\n-2\n",
    "a title that names the column": "Values of z\n\nid,z\na,1.5\nb,-2\n",
    "a comment that names the column": "# the z\n#id z\na 1.5\nb -2\n",
    "a padded title": "Results,,\n,,\nid,z,n\na,1.5,x\nb,-2,y\n",
    "empty rows": "id,z\n\na,1.5\n,\n  \nb,-2\n,\n\n",
    "comments among rows": "id,z\na,1.5\n# later\nb,-2\n# done, at last, today\n",
    "trailing separators": "id,z,\na,1.5,\nb,-2,\n",
    "trailing separators on rows": "z,id\n1.5,a,\n-2,b,\n",
    "a value like the name": "chr\tz\nZ\t1.5\nZ\t-2\n",
    "a stray quote": 'id\tz\n"5 prime\t1.5\n"3 prime\t-2\n',
    "quoted empty rows": '"",""\n"id","z"\n"a","1.5"\n"",""\n"b","-2"\n',
    "a repeated name": "id,id,z\na,a,1.5\nb,b,-2\n",
    "Percolator": "id\tz\tp\nDefaultDirection\t9\na\t1.5\tP1\tP2\nb\t-2\tP3\n",
}


@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("column", ["z", "Z", None])
def test_every_form_gives_the_same_numbers(file, form, column):
    assert numbers(file(FORMS[form]), column).tolist() == [1.5, -2]


@pytest.mark.parametrize(
    "compress",
    [
        gzip.compress,
        lambda text: b"".join(map(gzip.compress, [text[:7], b"", text[7:], b""])),  # As bgzip.
        bz2.compress,
        lambda text: pa.compress(text, "zstd", asbytes=True),
    ],
)
def test_compression_is_told_by_content(file, compress):
    assert numbers(file(compress(FORMS["CRLF"].encode())), "z").tolist() == [1.5, -2]


def test_no_header(file):
    assert table(open_source(file("1.5\n-2\n"))) == {"value": ["1.5", "-2"]}
    assert_array_equal(numbers(file("NA\n\n1e-3\n")), [np.nan, 0.001])
    assert table(open_source(file("1.5 2\n3 4\n"), ["*"])) == {"V1": ["1.5", "3"], "V2": ["2", "4"]}


@pytest.mark.parametrize("header", [",0,1,2", "gene,1,2,3", "a,b,c"])
def test_a_matrix_drops_its_header_and_row_names(file, header):
    source = open_source(file(f"{header}\n7,0.5,1,2\n8,3,4,5\n"), ["*"])
    [batch] = batches(source)
    values = [batch.numbers(name).tolist() for name in source.value_columns("*")]
    assert values == [[0.5, 3], [1, 4], [2, 5]]


def test_a_bad_first_value_is_not_taken_for_the_header(file):
    with pytest.raises(InputError, match=r"row 1 of .* is 'about 1'"):
        numbers(file("z\nabout 1\n2\n3\n"))


def test_missing_and_extreme_values(file):
    spelled = ["NA", "#NA", ".", "-nan", "", " NaN ", "1e-400", "Inf", "-inf", "+1E3", ".5"]
    path = file("id\tz\n" + "".join(f"a\t{value}\n" for value in spelled))
    assert_array_equal(numbers(path, "z"), [*[np.nan] * 6, 0, np.inf, -np.inf, 1000, 0.5])


def test_labels_of_text(file):
    codes, labels = batches(open_source(file("g,z\n-,1\nNA,1\n -,1\n007,1\n")))[0].labels("g")
    assert [labels[code] for code in codes] == ["-", None, "-", "007"]


def test_extra_fields_stay_in_the_last_column(file):
    path = file("id\tz\tp\na\t1\tP1\nb\t2\tP2\tP3\tP4\nc\t3\t\nd\t4\tP5\tP6\n")
    assert table(open_source(path, ["z"]))["p"] == ["P1", "P2\tP3\tP4", "", "P5\tP6"]


def test_encodings(file):
    for encoding in ("cp1252", "utf-16", "utf-16-le"):
        path = file("gène,z\né,1.5\n".encode(encoding))
        assert table(open_source(path, ["z"], encoding=encoding)) == {"gène": ["é"], "z": ["1.5"]}
        with pytest.raises(InputError, match="give its `encoding`"):
            open_source(path, ["z"])
    with pytest.raises(InputError, match="no text encoding named 'hex'"):
        open_source(path, encoding="hex")


GOOD = "id,z\n" + "a,1.5\n" * 1500


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (GOOD + "b,high\n", r"column 'z' must be numbers, but row 1,501 of .*stats.txt is 'high'"),
        (GOOD + "b\n", "row 1,501 of .* has 1 field, but the table has 2 columns"),
        (GOOD + "b,1,2\n", "row 1,501 of .* has 3 fields"),
        ("id,z\na,1\nID,z\nb,2\nc,3\n", "row 2 of .* is 'z'"),
        ('id,z\na,"1,234"\n', r"'1,234' \(the decimal mark here is '\.'\)"),
        ("id;z\na;0,5\nb;1.234\n", r"'1\.234' \(the decimal mark here is ','\)"),
        ("id\tz\n" + "a\t1\n" * 20 + "b\t1\t2\n", "row 21 of .* has 3 fields"),
        ("id,t\na,1\n", "no column 'z'; its columns are 'id', 't'"),
        ("t,z,\ng1,1,2\ng2,3,4\n", "shift the header one cell to the right"),
        ("z\n1\n#DIV/0!\n", "row 2 of .* is '#DIV/0!'"),
        ("z,z\n1,2\n", "two columns named 'z'"),
        ("id,z\n", "has no rows"),
        ("\n \n", "is empty"),
        (gzip.compress(GOOD.encode())[:-9], "cannot read .*stats.txt"),
        (b"PK\x03\x04....", "Excel workbook"),
        (bytes(range(256)), "neither Parquet nor utf-8 text"),
    ],
    ids=lambda value: repr(value[-12:]),
)
def test_bad_text_is_refused_with_the_cause(file, monkeypatch, content, message):
    monkeypatch.setattr(text_reader, "BLOCK_BYTES", 1000)
    with pytest.raises(InputError, match=message):
        numbers(file(content), "z")


@given(
    cells=st.lists(st.text('aé ,\t;"\n\r#', max_size=6), min_size=1, max_size=30),
    separator=st.sampled_from(",\t;"),
    block=st.integers(1, 60),
)
def test_what_the_csv_module_writes_is_read_back(tmp_path_factory, cells, separator, block):
    text = io.StringIO()
    rows = [(cell, str(number)) for number, cell in enumerate(cells)]
    csv.writer(text, delimiter=separator).writerows([("id", "z"), *rows])
    path = tmp_path_factory.getbasetemp() / "cells.csv"
    path.write_bytes(text.getvalue().encode())
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(text_reader, "BLOCK_BYTES", block)
        patch.setattr(text_reader, "BYTES_PER_COLUMN", 0)
        found = table(open_source(path, ["z"]))
    assert list(zip(found["id"], found["z"], strict=True)) == rows


@pytest.mark.parametrize(
    ("name", "column", "options"),
    [
        ("deseq2_results.csv", "pvalue", {"sep": ","}),
        ("edger_toptags.txt", "PValue", {"sep": " "}),
        ("faithful.csv", "waiting", {"sep": ","}),
        ("gtex_Tissue_1.fastqtl.gz", "slope_se", {}),
        ("gtex_Tissue_2.fastqtl.gz", "pval_nominal", {}),
        ("gwas_ssf_GCST90293086.h.tsv.gz", "p_value", {}),
        ("hedenfalk.csv", "p", {"sep": ","}),
        ("hedenfalk_stat0.csv.gz", "V100", {"sep": ","}),
        ("hiv_z.csv", "z", {}),
        ("limma_toptable.tsv", "P.Value", {}),
        ("mageck_ipsc.sgrna_summary.txt", "LFC", {}),
        ("peer_accuracy.csv", "pi1", {"sep": ","}),
        ("percolator_yeast.pin.gz", "Xcorr", {"skiprows": [1], "usecols": range(26)}),
        ("prostate_z.csv", "t", {"sep": ","}),
        ("qvality_null.xcorr", "value", {"names": ["value"]}),
        ("qvality_target.xcorr", "value", {"names": ["value"]}),
        ("regenie_example_Y1.regenie", "LOG10P", {"sep": " "}),
    ],
)
def test_real_files_agree_with_pandas_told_their_form(shared_data, name, column, options):
    expected = pd.read_table(shared_data / name, dtype=str, **options)
    assert_array_equal(numbers(shared_data / name, column), list(map(float, expected[column])))
    named, unnamed = open_source(shared_data / name, [column]), open_source(shared_data / name)
    assert named.parts[0].layout == unnamed.parts[0].layout
