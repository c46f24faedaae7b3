import pickle

import numpy as np
import pyarrow as pa
import pytest

from fastmix.base.errors import InputError
from fastmix.io import Batch, Filter

TYPED = Batch(
    pa.record_batch(
        {
            "x": [1.0, 5.0, None, np.nan],
            "maf": pa.array([0.1, 0.2, None, 0.05], pa.float32()),
            "Label": [-1, 1, None, 2**60 + 1],
            "Gene": pa.array(["non-targeting_1", "TP53", None, "a=b"]).dictionary_encode(),
            "flag": [True, False, None, True],
        }
    ),
    "typed",
)
TEXT = Batch(
    pa.record_batch(
        {
            "chr": ["1", "X", "NA", "1.0"],
            "id": ["007", "7", "", " 7"],
            "strand": ["+", "-", ".", "-"],
            "mean count": ["0,5", "6", "NA", "5,5"],
        }
    ),
    "text",
    decimal=".",
)


@pytest.mark.parametrize(
    ("text", "rows"),
    [
        ("x>1", [1]),
        (" x >= 1 ", [0, 1]),
        ("x<5e0", [0]),
        ("x<=5", [0, 1]),
        ("x==5", [1]),
        ("x!=5", [0]),
        ("maf<=0.1", [0, 3]),
        ("Label=-1", [0]),
        ("Label=-1.0", [0]),
        ("Label!=-1", [1, 3]),
        (f"Label={2**60}", []),
        (f"Label={2**60 + 1}", [3]),
        ("Gene~^non-targeting", [0]),
        ("Gene!~^non|53$", [3]),
        ("Gene='TP53'", [1]),
        ("Gene=a=b", [3]),
        ("Gene!=TP53", [0, 3]),
        ("Gene=__import__('os').getcwd()", []),
        ("flag=TRUE", [0, 3]),
        ("flag=0", [1]),
        ("chr=1", [0, 3]),
        ("chr!=1", [1]),
        ("chr=X", [1]),
        ("id=7", [1, 3]),
        ("id=007", [0]),
        ("strand=-", [1, 3]),
    ],
)
def test_matching_rows(text, rows):
    condition = pickle.loads(pickle.dumps(Filter.parse(text)))
    batch = TYPED if condition.column in TYPED.table.schema.names else TEXT
    assert np.flatnonzero(condition.mask(batch)).tolist() == rows


def test_decimal_commas_and_a_resolved_name():
    batch = Batch(TEXT.table, "text", decimal=",")
    assert Filter.parse("MEAN COUNT>5").mask(batch, "mean count").tolist() == [0, 1, 0, 1]
    assert Filter.parse("mean count=0.5").mask(batch).tolist() == [1, 0, 0, 0]


def test_computed_columns():
    values = np.array([0.01, np.nan, 1])
    assert Filter.parse("q!=1").test(values).tolist() == [True, False, False]
    assert Filter.parse("call=true").test(values).tolist() == [False, False, True]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("baseMean", "write a column"),
        (">5", "write a column"),
        ("x>", "write a column"),
        ("x=>5", "write a column"),
        ("x>five", "needs a number"),
        ("x>1 and x<5", "several conditions"),
        ("chr=1 & id=7", "several conditions"),
        ("Gene~(", "cannot read the filter"),
        ("chr>1", "row 2 of text is 'X'"),
    ],
)
def test_bad_filters(text, message):
    with pytest.raises(InputError, match=message):
        Filter.parse(text).mask(TEXT)
