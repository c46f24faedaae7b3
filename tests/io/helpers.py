"""Small readers and writers that the I/O tests share."""

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq

from fastmix.base.workers import Workers
from fastmix.io import Annotation, open_sink, open_source

ADDED = {"twice": pa.float64()}
ONE_THREAD = Workers()


def twice(batch):
    return [2 * batch.numbers("z")], None


def copy(data, output, annotate=twice, added=ADDED, workers=ONE_THREAD, identity="", **options):
    source = open_source(data, ["z"], exclude=output, **options)
    with open_sink(source, output) as sink:
        return sink.write(Annotation(annotate, added, source.names, identity), workers)


def batches(source, columns=None):
    return [batch for part in source.parts for batch in part.batches(columns)]


def table(source):
    return pa.Table.from_batches([batch.table for batch in batches(source)]).to_pydict()


def numbers(data, column=None, **options):
    source = open_source(data, [column] if column else [], **options)
    [name] = source.value_columns(column)
    return np.concatenate([batch.numbers(name) for batch in batches(source, [name])])


def save(path, row_group_size=None, **columns):
    path.parent.mkdir(parents=True, exist_ok=True)
    pq.write_table(pa.table(columns), path, row_group_size=row_group_size)
    return path


def everything_in(folder):
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*"))
