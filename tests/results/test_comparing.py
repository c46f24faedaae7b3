"""Differences between shares, and results by group."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import stats

import fastmix
from fastmix import InputError


def sample(rng, pi1, n=5_000):
    return rng.normal(size=n) + 3 * (rng.random(n) < pi1)


@pytest.mark.parametrize(("first", "second"), [(0.3, 0.1), (0.1, 0.1), (0, 0.05)])
def test_the_interval_of_a_difference_covers(first, second):
    rng, covered, widths = np.random.default_rng(0), 0, []
    for _ in range(60):
        fits = [fastmix.fit(sample(rng, pi1), null="normal") for pi1 in (first, second)]
        result = fastmix.compare(*fits, n_resamples=64, rng=rng, threads=1)
        low, high = result.confidence_interval
        covered += low <= first - second <= high
        widths.append(high - low)
    assert result.difference == fits[0].pi1 - fits[1].pi1
    assert covered >= 55
    assert np.mean(widths) < 0.09


@pytest.fixture
def fits():
    rng = np.random.default_rng(0)
    z = np.concatenate([sample(rng, 0.2), sample(rng, 0), sample(rng, 0), np.ones(5_000)])
    return z, fastmix.fit(z, null="normal", by=np.repeat([3, 1, 10, 2], 5_000))


def test_the_summary_has_a_row_for_each_group(fits):
    z, fits = fits
    summary = fits.summary.to_pandas().set_index("group")
    assert list(summary.index) == [1, 2, 3, 10]
    assert "constant" in summary.error[2]
    assert summary.pi1[3] == fits[3].pi1
    assert summary.discoveries[3] == (fits[3].score(z[:5_000]).qvalue <= 0.05).sum()
    simes = [
        stats.false_discovery_control(2 * stats.norm.sf(abs(x))).min() for x in z.reshape(4, -1)
    ]
    assert_allclose(summary.qvalue[[3, 1, 10]], stats.false_discovery_control(simes[:3]))


def test_groups_are_resampled_independently(fits):
    z = np.tile(fits[0][:5_000], 2)
    result = fastmix.fit(z, null="normal", by=np.repeat(["a", "b"], 5_000)).bootstrap(300, rng=0)
    assert abs(np.corrcoef(result["a"].distribution, result["b"].distribution)[0, 1]) < 0.2
    table = result.replicates.to_pandas()
    assert_allclose(table.pi1[table.group == "b"], result["b"].distribution)
    assert fastmix.compare(fits[1][3], fits[1][1], 50, rng=0).confidence_interval[0] > 0.1
    with pytest.raises(InputError, match="two fits"):
        fastmix.compare(fits[1], fits[1][1])
