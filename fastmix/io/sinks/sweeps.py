"""Score a wide table column after column, where it is stored so, and keep each group together."""

import tempfile
import threading
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa
from numpy.typing import NDArray

from ..batch import Batch, Part
from ..columns import Mask
from ..overlap import overlapped

Annotated = tuple[Sequence[NDArray[Any]], Mask | None]
Annotate = Callable[[Batch], Annotated]


@dataclass(frozen=True, eq=False)
class Sweep:
    """Columns that one reading of the rows adds.

    `annotate(batch)` gives an array for each, with NaN for missing, and which rows to keep (None
    for all). It `needs` only some columns. A part that `is_tall` must be read once for each of the
    sweeps that this one comes `apart` into, if there are any.
    """

    annotate: Annotate
    added: Mapping[str, pa.DataType]
    needs: Sequence[str]
    apart: Sequence["Sweep"] = ()

    def divides(self, part: Part) -> bool:
        return bool(self.apart) and part.is_tall

    def over(self, part: Part) -> Sequence["Sweep"]:
        return self.apart if self.divides(part) else [self]

    def results(
        self, parts: Iterable[Part], threads: int
    ) -> Generator[tuple["Sweep", range, Annotated], None, None]:
        """For each batch in turn: the sweep, its rows in their file, and what it adds to them."""

        def jobs() -> Generator[tuple[Sweep, Batch], None, None]:
            for part in parts:
                sweeps = self.over(part)
                with closing(part.sweeps([sweep.needs for sweep in sweeps])) as batches:
                    yield from ((sweeps[index], batch) for index, batch in batches)

        def run(job: tuple[Sweep, Batch]) -> tuple[Sweep, range, Annotated]:
            sweep, batch = job
            return sweep, range(batch.start, batch.start + len(batch)), sweep.annotate(batch)

        return overlapped(run, jobs(), threads)

    @contextmanager
    def put_aside(self, part: Part, folder: str | None, threads: int) -> Iterator[Annotate]:
        """Write a tall part's scores to a temporary file, and give a function that finds them."""
        numbers = {name: number for number, name in enumerate(self.added)}
        kept, lock = np.ones(part.size, bool), threading.Lock()

        def seek(column: int, row: int) -> None:
            store.seek(8 * (column * part.size + row - part.start))

        def find(batch: Batch) -> Annotated:
            scores = np.empty((len(numbers), len(batch)))
            with lock:
                for column, values in enumerate(scores):
                    seek(column, batch.start)
                    store.readinto(values.data)
            keep = kept[batch.start - part.start :][: len(batch)]
            return list(scores), None if keep.all() else keep

        with tempfile.TemporaryFile(dir=folder) as store:
            with closing(self.results([part], threads)) as results:
                for sweep, rows, (scores, keep) in results:
                    for name, values in zip(sweep.added, scores, strict=True):
                        seek(numbers[name], rows.start)
                        store.write(np.ascontiguousarray(values, np.float64).data)
                    if keep is not None:
                        kept[rows.start - part.start : rows.stop - part.start] &= keep
            yield find
