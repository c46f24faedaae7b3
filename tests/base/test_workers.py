import os
import subprocess
import sys
import threading
import time
from concurrent.futures import CancelledError

import pytest

from fastmix.base.workers import Workers, report
from fastmix.io.overlap import overlapped


@pytest.mark.parametrize("threads", [1, 4])
def test_results_come_in_order(threads):
    assert list(Workers(threads).map(lambda x: x * x, range(50))) == [x * x for x in range(50)]
    assert Workers(threads).reduce(str, str.__add__, range(12)) == "01234567891011"


def test_a_failure_stops_the_tasks_that_are_running():
    started, stopped = threading.Event(), threading.Event()

    def task(item):
        if item == "fails":
            started.wait(10)
            raise ZeroDivisionError
        started.set()
        try:
            for _ in range(10_000):
                report(0)
                stopped.wait(0.001)
        except CancelledError:
            stopped.set()

    with pytest.raises(ZeroDivisionError):
        list(Workers(2).map(task, ["fails", "runs on"]))
    assert stopped.is_set()


@pytest.mark.skipif(not hasattr(os, "openpty"), reason="needs a pseudo-terminal")
def test_long_work_shows_a_bar_on_a_terminal():
    code = (
        "import time; from fastmix.base.workers import Workers, report;"
        "list(Workers().map(lambda _: (time.sleep(0.6), report(1)), [0, 1], 'waiting', [1, 1]))"
    )
    screen, terminal = os.openpty()
    subprocess.run([sys.executable, "-c", code], stderr=terminal, check=True)
    os.write(terminal, b"end")
    assert b"waiting 100%" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)


def test_an_interrupt_while_a_thread_starts_stays_an_interrupt(monkeypatch):
    reading, start = threading.Event(), threading.Thread.start

    def items():
        reading.set()
        time.sleep(0.1)
        yield 1

    def interrupted(thread):
        start(thread)
        reading.wait(10)
        raise KeyboardInterrupt

    monkeypatch.setattr(threading.Thread, "start", interrupted)
    with pytest.raises(KeyboardInterrupt):
        list(overlapped(str, items(), 2))
