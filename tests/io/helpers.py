"""Small readers and writers that the I/O tests share."""

from contextlib import contextmanager

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from fastmix.base.workers import Workers
from fastmix.io import Annotation, open_sink, open_source
from fastmix.io.sinks import endings, output
from fastmix.io.sinks.writer import Writer

ADDED = {"twice": pa.float64()}
ONE_THREAD = Workers()


def twice(batch):
    return [2 * batch.numbers("z")], None


def copy(
    data,
    output,
    annotate=twice,
    added=ADDED,
    workers=ONE_THREAD,
    identity="",
    every_row=False,
    **options,
):
    source = open_source(data, ["z"], exclude=output, **options)
    with open_sink(source, output) as sink:
        annotation = Annotation(annotate, added, source.names, identity, every_row)
        return sink.write(annotation, workers)


@contextmanager
def decoding():
    """Write every output in the general way."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(output, "can_splice", lambda *_: False)
        patch.setattr(endings, "KINDS", ())
        yield


@contextmanager
def writers_used():
    used, write = [], Writer.write

    def noted(writer, *arguments):
        used.append(type(writer).__name__)
        return write(writer, *arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Writer, "write", noted)
        yield used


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
