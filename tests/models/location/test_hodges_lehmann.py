import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fastmix import InputError, hodges_lehmann
from fastmix.datasets import published as datasets
from tests import naive_location as naive

PAIRS = ["walsh", "all"]


def test_known_values():
    assert hodges_lehmann([2, 2, 9]) == 3.75
    assert hodges_lehmann([7]) == 7
    assert hodges_lehmann(datasets.faithful()) == 71


@pytest.mark.parametrize("pairs", PAIRS)
@given(st.lists(st.floats(-1e299, 1e299) | st.integers(-3, 3).map(float), min_size=1, max_size=40))
def test_equals_brute_force(pairs, x):
    assert hodges_lehmann(x, pairs=pairs) == pytest.approx(
        naive.hodges_lehmann(np.array(x), pairs), rel=0, abs=1e-320
    )


@pytest.mark.parametrize("pairs", PAIRS)
@pytest.mark.parametrize("n", [999, 1000])
def test_hard_shapes(pairs, n):
    rng = np.random.default_rng(n)
    for x in (
        rng.standard_cauchy(n),
        rng.poisson(3, n).astype(float),
        rng.normal(size=n) + 1e12 * (rng.random(n) < 0.29),
        10 ** rng.uniform(-290, 290, n) * rng.choice([-1, 1], n),
    ):
        assert hodges_lehmann(x, pairs=pairs) == naive.hodges_lehmann(x, pairs)


@pytest.mark.parametrize("pairs", PAIRS)
@given(st.lists(st.tuples(st.integers(-9, 9), st.integers(1, 6)), min_size=1, max_size=10))
def test_counts_stand_for_repeats(pairs, table):
    x, counts = np.array(table).T
    expected = naive.hodges_lehmann(np.repeat(x, counts), pairs)
    assert hodges_lehmann([*x, np.nan, 99], counts=[*counts, 3, 0], pairs=pairs) == expected


def test_counts_up_to_the_limit():
    assert hodges_lehmann([0, 1, 4], counts=[2**29, 2**29, 2**30]) == 2.25
    with pytest.raises(InputError, match="at most"):
        hodges_lehmann([0, 1], counts=[2**31, 1])


def test_bad_input():
    for x, message in [([], "no values"), ([1, -np.inf], "infinite"), (["a"], "numbers")]:
        with pytest.raises(InputError, match=message):
            hodges_lehmann(x)
    with pytest.raises(InputError, match="pairs"):
        hodges_lehmann([1], pairs="some")
