"""Where tasks run: on local threads, or on the user's Dask cluster."""

import logging
import os
import sys
import threading
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import CancelledError, Future, ThreadPoolExecutor
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import islice
from typing import Any, TypeVar

from .errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_THREADS = 1024
DEFAULT_THREADS = 8  # Reading and writing saturate by here, and every thread holds buffers.
MERGE_FAN_IN = 8
PATIENCE_SECONDS = 2

_task = threading.local()


def report(amount: float) -> None:
    """From inside a task: add to the progress bar, and stop here if the run was abandoned."""
    if progress := getattr(_task, "progress", None):
        progress.advance(amount)


@dataclass
class _Progress:
    bar: Any
    abandoned: bool = False
    lock: threading.Lock = field(default_factory=threading.Lock)

    def advance(self, amount: float) -> None:
        if self.abandoned:
            raise CancelledError
        if self.bar is not None:
            with self.lock:
                self.bar.update(min(amount, self.bar.total - self.bar.n))


def _terminal_size() -> os.terminal_size | None:
    try:
        return os.get_terminal_size(2) if sys.stderr is not None and os.isatty(2) else None
    except OSError:  # Windows calls NUL a terminal.
        return None


@contextmanager
def progress_bar(label: str, total: float) -> Iterator[None]:
    """Show what tasks `report`, if standard error is a terminal and the work lasts a second."""
    bar = None
    if total and (terminal := _terminal_size()):
        from tqdm import tqdm

        layout = "{desc} {percentage:3.0f}%|{bar}| {elapsed}<{remaining}"
        columns, lines = terminal  # 0 in some containers, which would hide the bar.
        size: dict[str, Any] = {"ncols": (columns or 80) - 1, "nrows": lines or 24}
        bar = tqdm(desc=label, total=total, delay=1, leave=False, bar_format=layout, **size)
    outer = getattr(_task, "progress", None)
    _task.progress = _Progress(bar)
    try:
        yield
    finally:
        _task.progress.abandoned = True
        _task.progress = outer
        if bar is not None:
            bar.close()


def thread_pool(threads: int) -> ThreadPoolExecutor:
    """Make a pool whose threads report to the caller's progress bar."""
    progress = getattr(_task, "progress", None)
    return ThreadPoolExecutor(threads, initializer=setattr, initargs=(_task, "progress", progress))


@dataclass(frozen=True)
class Workers:
    """Runs plain, picklable functions, so that threads and a cluster share all their code."""

    threads: int = 1
    client: Any = None

    @classmethod
    def of(cls, threads: int | None = None, client: Any = None) -> "Workers":
        """Validate the `threads=` and `client=` of a public function."""
        if threads is None:
            affinity = getattr(os, "sched_getaffinity", None)
            threads = min(len(affinity(0)) if affinity else os.cpu_count() or 1, DEFAULT_THREADS)
        if not 1 <= threads <= MAX_THREADS:
            raise InputError(f"threads must be between 1 and {MAX_THREADS}, not {threads}")
        return cls(threads, client)

    @property
    def slots(self) -> int:
        """How many tasks can run at once."""
        return self.threads if self.client is None else max(sum(self.client.nthreads().values()), 1)

    def map(
        self,
        function: Callable[[Item], Result],
        items: Sequence[Item],
        label: str = "",
        sizes: Sequence[float] = (),
    ) -> Generator[Result, None, None]:
        """Yield `function(item)` in order, with few results in flight.

        `sizes` asks for a progress bar; each task should `report` amounts that add up to its size.
        """
        with progress_bar(label, sum(sizes)):
            if self.client is not None:
                submit = self._cluster_submitter(function)
                with closing(_in_order(submit, items, 4 * self.slots, self._result)) as results:
                    for index, result in enumerate(results):
                        report(sizes[index] if sizes else 0)
                        yield result
            elif self.threads == 1 or len(items) == 1:
                yield from map(function, items)
            else:
                with thread_pool(self.threads) as pool:
                    progress = _task.progress
                    try:
                        window = 2 * self.threads
                        yield from _in_order(lambda i: pool.submit(function, i), items, window)
                    finally:  # Running tasks stop at their next report.
                        progress.abandoned = True

    def reduce(
        self,
        function: Callable[[Item], Result],
        merge: Callable[[Result, Result], Result],
        items: Sequence[Item],
        label: str = "",
        sizes: Sequence[float] = (),
    ) -> Result:
        """Merge `function(item)` over all items; on a cluster, as a tree among the workers."""
        if self.client is None:
            with closing(self.map(function, items, label, sizes)) as results:
                return reduce(merge, results)
        level = list(map(self._cluster_submitter(function), items))
        # Waiting on these markers instead of the results lets workers free what is merged.
        markers = [self.client.submit(_forget, future) for future in level]
        while len(level) > 1:
            runs = [level[i : i + MERGE_FAN_IN] for i in range(0, len(level), MERGE_FAN_IN)]
            level = [self.client.submit(reduce, merge, run, pure=False) for run in runs]
            del runs
        try:
            with progress_bar(label, sum(sizes)):
                for marker, size in zip(markers, sizes, strict=False):
                    self._result(marker)
                    report(size)
            result: Result = self._result(level[0])
            return result
        finally:
            self.client.cancel([*markers, *level])

    def _result(self, future: Any) -> Any:
        """Wait for a cluster's task. Workers may still be queued, so having none is no error."""
        told = False
        while not future.done():
            with suppress(TimeoutError):
                return future.result(timeout=PATIENCE_SECONDS)
            if not told and not self.client.nthreads():
                told = True
                logging.getLogger("fastmix").warning(
                    "fastmix: waiting for workers: the Dask cluster has none"
                )
        return future.result()

    def _cluster_submitter(self, function: Callable[[Item], Result]) -> Callable[[Item], Any]:
        # The function may carry a large table, so it is sent once. It goes as a task, which the
        # scheduler can rerun; scattered data would be lost with the worker that held it.
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Sending large graph")
            shared = self.client.submit(_identity, function, pure=False)
        return lambda item: self.client.submit(_call, shared, partial(_identity, item), pure=False)


def _in_order(
    submit: Callable[[Item], Any],
    items: Iterable[Item],
    window: int,
    wait: Callable[[Any], Any] = Future.result,
) -> Generator[Any, None, None]:
    futures = map(submit, items)
    pending = deque(islice(futures, window))
    try:
        while pending:
            result = wait(pending[0])
            pending.popleft()
            pending.extend(islice(futures, 1))
            yield result
    finally:
        for future in pending:
            future.cancel()


def _identity(value: Item) -> Item:
    return value


def _forget(value: object) -> None:
    return None


def _call(function: Callable[[Item], Result], item: Callable[[], Item]) -> Result:
    # The item comes wrapped, so that Dask does not look for tasks inside tuples and dataclasses.
    return function(item())
