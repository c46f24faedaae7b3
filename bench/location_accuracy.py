"""How often the test behind k="auto" rejects a true K: `python -m bench.location_accuracy`."""

import numpy as np

from fastmix import fit_location
from fastmix.base.workers import Workers
from fastmix.models.location.choice import TEST_LEVEL, fit_pvalue
from fastmix.study import Table

REPETITIONS = {1: 200, 2: 60}
SHAPES = {
    "normal": lambda rng, n: rng.normal(size=n),
    "Laplace": lambda rng, n: rng.laplace(size=n),
    "t2": lambda rng, n: rng.standard_t(2, n),
}
# The true K, the shape, n, and the step that the values are rounded to.
SETTINGS = [
    (1, "normal", 200, 0),
    (1, "t2", 200, 0),
    (1, "Laplace", 100_000, 0),
    (1, "normal", 100_000, 0.25),
    (2, "Laplace", 200, 0),
    (2, "t2", 100_000, 0),
    (2, "normal", 100_000, 0.25),
]


def rejects(rng, k, shape, n, step):
    x = SHAPES[shape](rng, n) + 0.07 + 4.1 * (k - 1) * (rng.random(n) < 0.7)
    fit = fit_location((x / step).round() * step if step else x, k, threads=1)
    return fit_pvalue(fit.problem, fit.minimum, rng, Workers()) <= TEST_LEVEL


def main():
    rng, rows = np.random.default_rng(0), []
    for k, shape, n, step in SETTINGS:
        share = np.mean([rejects(rng, k, shape, n, step) for _ in range(REPETITIONS[k])])
        setting = {"k": k, "shape": shape, "n": n, "step": step}
        rows.append({**setting, "samples": REPETITIONS[k], "rejected": share})
    print(Table.of("How often the true K is rejected at the 5% level", rows))


if __name__ == "__main__":
    main()
