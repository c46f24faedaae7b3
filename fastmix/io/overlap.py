"""Overlap reading, computing and writing."""

import threading
from collections import deque
from collections.abc import Callable, Generator
from concurrent.futures import Future
from contextlib import closing
from typing import TypeVar

from ..base.workers import thread_pool

Item = TypeVar("Item")
Result = TypeVar("Result")

MAX_IN_FLIGHT = 10  # Batches; this bounds memory on any number of threads.


def overlapped(
    function: Callable[[Item], Result],
    items: Generator[Item, None, None],
    threads: int,
    spare: int = 5,
) -> Generator[Result, None, None]:
    """Yield `function(item)` in order, while one thread reads ahead and others apply it.

    So many `spare` items wait beside those that the threads work on, to smooth out their pace.
    """
    with closing(items):
        if threads == 1:
            yield from map(function, items)
            return

        in_use = threading.Lock()

        def read() -> Item | None:
            with in_use:
                return next(items, None)

        def apply(reading: Future[Item | None]) -> tuple[Result, ...]:
            item = reading.result()
            return () if item is None else (function(item),)

        window = min(threads + spare, MAX_IN_FLIGHT)
        reader, pool = thread_pool(1), thread_pool(min(threads, MAX_IN_FLIGHT - 2))
        pending: deque[Future[tuple[Result, ...]]] = deque()
        try:
            while True:
                while len(pending) < window:
                    pending.append(pool.submit(apply, reader.submit(read)))
                if not (results := pending.popleft().result()):
                    return
                yield from results
        finally:
            reader.shutdown(cancel_futures=True)
            pool.shutdown(cancel_futures=True)
            with in_use:  # A pool does not wait for a thread that was starting when Ctrl-C came.
                items.close()


def read_ahead(items: Generator[Item, None, None], threads: int) -> Generator[Item, None, None]:
    """The same items, made on another thread if there is one to spare."""
    return overlapped(lambda item: item, items, min(threads, 2), spare=1)
