import tracemalloc

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import fastmix
from fastmix.base.resampling import CURVE_REPLICATES, Independent, Resampler, replicate
from fastmix.base.workers import Workers
from tests import naive

COIN = (Independent(400, np.array([3.0, 0.0, 1.0])),)


def share_of_heads(counts):
    return counts[:, :1] / counts.sum(axis=1, keepdims=True)


def test_replicates_have_the_binomial_spread():
    heads = replicate(Resampler(COIN, share_of_heads, ("p",)), 20_000, 0, Workers()).columns["p"]
    assert heads.mean() == pytest.approx(0.75, abs=0.001)
    assert heads.std() == pytest.approx(np.sqrt(0.75 * 0.25 / 400), rel=0.02)


def test_failed_replicates_are_counted_and_left_out():
    def refit(counts):
        return np.where(counts[:, :1] > 300, np.nan, counts)

    everything = replicate(Resampler(COIN, np.copy, ("heads",)), 500, 0, Workers())
    result = replicate(Resampler(COIN, refit, ("heads",)), 500, 0, Workers())
    heads = everything.columns["heads"]
    assert result.n_failed == (heads > 300).sum() > 0
    assert_array_equal(result.columns["heads"], heads[heads <= 300])
    assert len(result.curves) == 500 - result.n_failed


def test_a_million_replicates_keep_few_curves():
    def refit(counts):
        return np.repeat(share_of_heads(counts), 51, axis=1)

    tracemalloc.start()
    result = replicate(Resampler(COIN, refit, ("p",), 512), 1_000_000, 0, Workers(2))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.curves.shape == (CURVE_REPLICATES, 50)
    assert peak < 30e6


@pytest.mark.parametrize("method", ["cdf", "multinomial", "mle", "mhde"])
def test_a_seed_gives_the_same_replicates_on_any_threads(method):
    y, x = naive.mixture(3000, 0.3), naive.mixture(2000, 0, seed=1)
    fit = fastmix.fit(y, control=x, alternative="greater", method=method)
    one, three = (fit.bootstrap(200, rng=5, threads=threads) for threads in (1, 3))
    assert_array_equal(one.distribution, three.distribution)
    assert_array_equal(one.posterior_band.low, three.posterior_band.low)
    assert not np.array_equal(one.distribution, fit.bootstrap(200, rng=6).distribution)
    assert one.confidence_interval[0] < 0.3 < one.confidence_interval[1]


def test_the_band_surrounds_the_posterior():
    z = naive.mixture(20_000, 0.2)
    fit = fastmix.fit(z, null="normal")
    band = fit.bootstrap(300, rng=0).posterior_band
    posterior = fit.score(band.x).posterior
    assert ((band.low - 0.01 <= posterior) & (posterior <= band.high + 0.01)).all()
    assert 0.01 < (band.high - band.low)[band.x > 0].max() < 0.3


@pytest.mark.parametrize("null", ["normal", "empirical"])
def test_blocks_of_copies_have_the_error_of_the_originals(null):
    z = np.random.default_rng(0).permutation(naive.mixture(5000, 0.15, 4))
    blocks = np.arange(5000) // 50
    original = fastmix.fit(z, null=null).bootstrap(400, rng=0).standard_error
    blocked = fastmix.fit(z.repeat(16), null=null, block=blocks.repeat(16))
    assert blocked.bootstrap(400, rng=0).standard_error > 0.6 * original
    assert fastmix.fit(z.repeat(16), null=null).bootstrap(400, rng=0).standard_error < (
        0.6 * blocked.bootstrap(400, rng=0).standard_error
    )


@pytest.mark.parametrize(
    ("fit_options", "options", "cause"),
    [
        ({}, {"n_resamples": 1}, "n_resamples"),
        ({}, {"n_resamples": 10**12}, "n_resamples"),
        ({}, {"confidence_level": 95}, "confidence_level"),
        ({}, {"rng": -1}, "rng"),
        ({"pi0": 1}, {}, "fixed"),
        ({"block": np.zeros(100)}, {}, "several blocks"),
    ],
)
def test_bad_options_are_refused(fit_options, options, cause):
    with pytest.raises(fastmix.InputError, match=cause):
        fastmix.fit(naive.mixture(100), null="normal", **fit_options).bootstrap(**options)
