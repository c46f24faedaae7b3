import threading
from concurrent.futures import CancelledError

import pytest

from fastmix.workers import Workers, report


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
