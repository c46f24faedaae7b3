"""Every public operation, by interface, size and shape, to find the worst cell."""

from functools import cache, partial

import pytest

import fastmix
from bench import inputs

SIZES = [100, 10_000, 1_000_000, 10_000_000]
ARRAY_SHAPES = ["plain", "sorted", "tied", "heavy-tailed", "float32", "a tenth missing"]
FILE_SHAPES = [*ARRAY_SHAPES, "50 columns", "1,000 files", "many groups", "gzipped text"]

fit = partial(fastmix.fit, null="normal")
tilt = partial(fit, alternative="greater")
PYTHON = {
    "fit": fit,
    "fit, multinomial": partial(fit, method="multinomial"),
    "fit, mle": partial(tilt, method="mle"),
    "fit, mhde": partial(tilt, method="mhde"),
    "fit, 1,000 resamples": lambda z: fit(z).bootstrap(1000, rng=0),
    "fit, mle, test of fit": lambda z: tilt(z, method="mle").goodness_of_fit(200, rng=0),
    "fit, plot": lambda z: fit(z).plot(new_axes()),
    "fit, many groups": lambda z: fit(z, by=inputs.groups(len(z))),
    "location, k = 3": partial(fastmix.fit_location, k=3),
    "location, 200 resamples": lambda z: fastmix.fit_location(z).bootstrap(200, rng=0),
    "location_objective": lambda z: fastmix.location_objective(z, [0, 3], [0.9, 0.1]),
    "fit_normal_mixture": fastmix.fit_normal_mixture,
}
PYTHON_BY_SHAPE = {
    "fit and score": lambda z: fit(z).score(z),
    "kde at its points": lambda z: fastmix.kde(z).pdf(z),
    "location": fastmix.fit_location,
    "hodges_lehmann": fastmix.hodges_lehmann,
}
COMMANDS = {
    "fit": "fit --null normal",
    "fit, mle": "fit --null normal --alternative greater --method mle",
    "fit, 1,000 resamples": "fit --null normal --bootstrap 1000",
    "fit, report": "fit --null normal --report report.html",
    "location": "location",
    "location, memberships": "location -o out.parquet",
}


def new_axes():
    from matplotlib.figure import Figure

    return Figure().subplots()


@cache
def values(n, shape):
    return inputs.values(n, shape)


def describe(benchmark, interface, operation, shape, n):
    benchmark.group = "Breadth"
    benchmark.extra_info |= {"row": [interface, operation, shape], "n": n}


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    ("operation", "shape"),
    [(name, shape) for name in PYTHON_BY_SHAPE for shape in ARRAY_SHAPES]
    + [(name, "plain") for name in PYTHON],
)
def test_python(benchmark, operation, shape, n):
    describe(benchmark, "Python", operation, shape, n)
    function = (PYTHON | PYTHON_BY_SHAPE)[operation]
    benchmark.pedantic(function, (values(n, shape),), rounds=3, warmup_rounds=1)


@pytest.mark.parametrize("n", SIZES)
@pytest.mark.parametrize(
    ("operation", "shape"),
    [("score", shape) for shape in FILE_SHAPES] + [(name, "plain") for name in COMMANDS],
)
def test_command(
    benchmark, time_process, command, table, scratch, monkeypatch, operation, shape, n
):
    describe(benchmark, "command", operation, shape, n)
    monkeypatch.chdir(scratch)
    name, *flags = COMMANDS.get(operation, "score --null normal -o out.parquet").split()
    flags += ["--by", "gene"] * (shape == "many groups")
    time_process(
        command, name, table(n, shape), "--column", "z", *flags, rounds=1, warmup_rounds=n == 100
    )
