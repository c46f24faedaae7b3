from functools import reduce
from operator import add

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats

from fastmix.base.observations import Observations
from fastmix.tally.effects import LEVELS, MOST_CELLS, EffectCounter, standardised


def tally(beta, se, *df, counts=None):
    counter = EffectCounter()
    counter.add(Observations(np.asarray(beta, float), beside=(np.asarray(se, float), *df)), counts)
    return counter.tally()


def assert_same(a, b):
    assert (a.bits, a.missing, a.unusable) == (b.bits, b.missing, b.unusable)
    assert a.inverse_df == b.inverse_df
    assert_array_equal(a.keys, b.keys)
    assert_array_equal(a.sums, b.sums)


@pytest.mark.parametrize("decades", [0, 1, 6, 300])
def test_order_and_partition_change_nothing(decades):
    rng, n = np.random.default_rng(0), 150_000
    se = 10 ** rng.uniform(-decades / 2, decades / 2, n)
    columns = rng.standard_t(2, n) * se, se, rng.integers(0, 60, n) + 0.0
    whole = tally(*columns)
    parts = np.split(rng.permutation(n), [10, 40_000, 40_000, 100_000])
    assert_same(reduce(add, (tally(*(x[rows] for x in columns)) for rows in parts)), whole)
    assert len(whole.keys) <= MOST_CELLS and whole.is_sound()
    assert whole.n + whole.unusable == n and whole.unusable == (columns[2] == 0).sum()


@given(st.lists(st.tuples(st.floats(), st.floats(), st.integers(0, 4)), min_size=1, max_size=30))
def test_any_floats_are_counted_once_and_counts_are_repeats(rows):
    beta, se, counts = map(np.array, zip(*rows, strict=True))
    counted = tally(beta, se, counts=counts)
    assert_same(counted, tally(beta.repeat(counts), se.repeat(counts)))
    is_usable = np.isfinite(beta) & np.isfinite(se) & (se > 0)
    assert (counted.n, counted.missing) == (counts @ is_usable, counts @ ~np.isfinite(beta))
    assert counted.n + counted.missing + counted.unusable == counts.sum()
    assert counted.is_sound() and np.isfinite(counted.cells).all()


def test_cells_lie_at_the_means_of_their_rows_at_every_level():
    rng = np.random.default_rng(1)
    z, se = rng.normal(1, 5, 5000), rng.lognormal(size=5000)
    for bits in LEVELS[:7]:
        cells = tally(z * se, se).at(*bits).cells
        assert_allclose(cells.counts @ cells.z, z.sum(), rtol=1e-6)
        assert_allclose(cells.counts @ cells.se, se.sum(), rtol=1e-6)
    assert_allclose(np.sort(tally(z * se, se).cells.z), np.sort(z), atol=0.02)


def test_a_t_statistic_keeps_its_tail_and_its_effect():
    t, se = np.array([-40, -2, 0, 1e-9, 3, 1e6]), np.full(6, 0.5)
    for df in 1, 4, 25, 300:
        z, widened = standardised(t[:5] * 0.5, se[:5], df)
        assert_allclose(stats.norm.sf(abs(z)), stats.t.sf(abs(t[:5]), df), rtol=1e-6)
        assert_allclose(z * widened, t[:5] * 0.5)
        assert (widened > 0.5).all()
    assert 38 < standardised(t * 0.5, se, 300)[0][-1] < 1e3  # Beyond the smallest p-value.
    assert_array_equal(standardised(t, se, np.inf), standardised(t, se))
