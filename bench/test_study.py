"""The simulation tables: 25 mixtures, two sizes and four methods, on two threads."""

import pytest

from fastmix.study import estimation_study

REPETITIONS = 100  # A tenth of the published 1,000, which `fastmix study` runs.


@pytest.mark.parametrize("case", ["literal", "default"])
def test_published_tables(benchmark, case):
    benchmark.group = f"Simulation tables at {REPETITIONS} repetitions a cell (20,000 fits)"
    options = {"literal": case == "literal", "rng": 0, "threads": 2}
    estimation_study(**options, repetitions=2)
    table = benchmark.pedantic(estimation_study, kwargs=options | {"repetitions": REPETITIONS})
    assert len(table) == 200
