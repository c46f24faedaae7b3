import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal

from fastmix.nulls import parse_null
from fastmix.tally.binning import Binning
from fastmix.tally.bins import Counter, Tally, merge

RNG = np.random.default_rng(0)
N = 300_000
SHAPES = {
    "normal": RNG.standard_normal(N),
    "cauchy": RNG.standard_cauchy(N),
    "offset": 1e9 + RNG.standard_normal(N),
    "outliers": np.append(RNG.standard_normal(N), [1e300, -1e15, np.inf, -np.inf, np.nan]),
    "integers": RNG.poisson(30, N).astype(float),
    "every magnitude": 10 ** RNG.uniform(-300, 0, N),
    "distant clusters": RNG.standard_normal(N) + 2e5 * (RNG.random(N) < 0.3),
}
BINNINGS = {"adaptive": Binning(), "fixed": parse_null("normal").binning("two-sided")}


def assert_same(first, second):
    for name in ("low", "high", "counts", "missing", "shifts"):
        assert_array_equal(getattr(first, name), getattr(second, name))


def assert_describes(tally, values):
    ordered = np.sort(values[~np.isnan(values)])
    assert tally.missing == len(values) - len(ordered)
    assert tally.n == len(ordered)
    assert_array_equal(tally.low, ordered[tally.below[:-1]])
    assert_array_equal(tally.high, ordered[tally.below[1:] - 1])
    assert (tally.high[:-1] < tally.low[1:]).all()


@pytest.mark.parametrize("binning", BINNINGS)
@pytest.mark.parametrize("shape", SHAPES)
def test_order_batches_and_partitions_do_not_matter(shape, binning):
    values, binning = SHAPES[shape], BINNINGS[binning]
    whole = Tally.of(values, binning=binning)
    assert_describes(whole, values)

    counter = Counter(binning)
    for batch in np.array_split(np.sort(values), 37):
        counter.add(batch)
    assert_same(counter.tally(), whole)
    parts = np.split(values[::-1], [0, 10, 50_000, 200_000])
    assert_same(merge([Tally.of(part, binning=binning) for part in parts]), whole)


@pytest.mark.parametrize("shape", ["normal", "integers"])
@pytest.mark.parametrize("binning", BINNINGS)
def test_short_batches_after_a_long_one_are_counted(shape, binning):
    values, counter = SHAPES[shape], Counter(BINNINGS[binning])
    for batch in np.split(values, [N - 1000, N - 1]):
        counter.add(batch)
    assert_describes(counter.tally(), values)


@given(
    st.lists(st.floats() | st.floats(1, 1.001) | st.integers(-3, 3).map(float), max_size=300),
    st.integers(0, 300),
    st.sampled_from([2, 8, 32]),
)
def test_any_split_of_any_floats_gives_one_tally(values, split, capacity):
    values, binning = np.array(values, float), Binning(capacity)
    whole = Tally.of(values, binning=binning)
    assert_describes(whole, values)
    first, second = (Tally.of(part, binning=binning) for part in (values[:split], values[split:]))
    assert_same(second + first, whole)
    assert whole.exact or len(np.unique(values[~np.isnan(values)])) > capacity


@pytest.mark.parametrize("shape", SHAPES)
def test_size_is_bounded(shape):
    assert len(Tally.of(SHAPES[shape]).low) <= Binning().capacity


@pytest.mark.parametrize("shape", ["normal", "offset", "outliers", "distant clusters"])
def test_resolution_survives_offsets_and_outliers(shape):
    tally = Tally.of(SHAPES[shape])
    finite = np.isfinite(tally.low)
    assert (tally.high[finite] - tally.low[finite]).max() < 0.04


@pytest.mark.parametrize("size", [1000, 200_000])
def test_counts_equal_repeats(size):
    values, counts = np.append(SHAPES["normal"][:size], np.nan), RNG.integers(0, 4, size + 1)
    assert_same(Tally.of(values, counts), Tally.of(np.repeat(values, counts)))


def test_quantiles_of_an_exact_tally_are_numpys():
    values, levels = SHAPES["integers"][:101], np.linspace(0, 1, 23)
    assert_allclose(Tally.of(values).quantile(levels), np.quantile(values, levels))


def test_cells_are_closed_on_the_right():
    tally = Tally.of(np.array([-np.inf, 1, 1, 2, 3, np.inf]))
    assert_array_equal(tally.count_cells(np.array([1, 2.5])), [3, 1, 2])


def test_cells_share_the_bins_that_they_cut():
    values, edges = np.linspace(1, 2, 1_000_001), np.array([1.2345, 1.789])
    counts = Tally.of(values, binning=Binning(64)).count_cells(edges)
    assert_allclose(counts, np.bincount(edges.searchsorted(values)), atol=2)
