"""The optimiser and the scores, beside naive versions; the estimate, beside the truth and ashr."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy import integrate, stats

import fastmix
from bench import shrinkage as bench
from bench.effect_panels import PANELS, draw
from fastmix.kernels.mixing import fit_weights, normal_likelihoods
from tests import naive_shrinkage as naive


def fit_and_score(beta, **options):
    prior = fastmix.shrink(beta, **options)
    return prior, prior.score(beta, **options)


@given(st.integers(0, 10**6), st.integers(1, 12), st.integers(1, 40), st.sampled_from([0, 3, 12]))
def test_weights_reach_the_maximum(seed, k, cells, shift):
    rng = np.random.default_rng(seed)
    z, unit = rng.normal(shift, 2, cells), rng.lognormal(0, 0.3, cells)
    means, sds = np.append(0, rng.normal(shift, 3, k)), np.append(0, rng.lognormal(1, 1, k))
    likelihoods = np.empty((k + 1, cells), np.float32)
    normal_likelihoods(z, unit, means, sds, likelihoods)
    exact = stats.norm.pdf(z, np.outer(means, unit), np.hypot(1, np.outer(sds, unit)))
    assert_allclose(likelihoods, exact, rtol=1e-6, atol=2e-30)

    counts, weights = rng.integers(1, 1000, cells) + 0.0, np.full(k + 1, 1 / (k + 1))
    reached, matrix = fit_weights(likelihoods, counts, weights), likelihoods.astype(float)
    assert weights.min() >= 0 and weights.sum() == pytest.approx(1)
    assert reached == pytest.approx(counts @ np.log(weights @ matrix))
    assert reached > counts @ np.log(naive.mixing_weights(matrix, counts, 300) @ matrix) - 2e-3
    assert (matrix @ (counts / (weights @ matrix))).max() < counts.sum() + 0.01


@pytest.mark.parametrize(
    ("name", "n", "error"),
    [
        *((name, 2000, 1e-6) for name in ("skew", "wide-se", "low-counts")),
        *((name, 600_000, 2e-3) for name in ("shifted", "share-by-se")),  # These use the table.
    ],
)
def test_scores_are_those_of_the_prior(name, n, error):
    beta, se, *_ = draw(name, n)
    prior, scores = fit_and_score(beta, se=se)
    assert (prior.row_scorer.posteriors.table is None) == (error < 1e-3)
    beta, se = beta[:20_000], se[:20_000]
    weights, means, sds = prior.prior.effects(se)
    for column, expected in naive.posterior(beta, se, weights * len(se), means, sds).items():
        unit = se if column.startswith("posterior") else 1
        slack = 1e-4 if column == "posterior_sd" else 0  # The floor, where the SD is near 0.
        assert_allclose(scores[column][:20_000] / unit, expected / unit, rtol=0, atol=error + slack)
    exact = naive.svalues(scores.lfsr)
    one_row = scores.lfsr / stats.rankdata(scores.lfsr)  # What a near tie can add to the mean.
    assert (abs(scores.svalue - exact) <= 1e-3 + 2 * one_row)[exact < 0.3].all()
    assert abs(prior.discoveries().count - (exact <= 0.05).sum()) <= 1e-3 * n


def test_the_posterior_agrees_with_quadrature():
    beta, se, *_ = draw("skew", 5000)
    prior, x = fastmix.shrink(beta, se=se), np.linspace(-20, 20, 8001)
    density = prior.pdf(x)
    assert integrate.simpson(density, x=x) == pytest.approx(prior.pi1)
    assert np.sqrt(integrate.simpson(density * x * x, x=x)) == pytest.approx(prior.effect_rms)
    assert prior.cdf(0) - prior.cdf(-1e-12) == pytest.approx(prior.pi0)
    for estimate in -6, -1, 0.3, 2.5:
        joint, null = density * stats.norm.pdf(estimate - x), prior.pi0 * stats.norm.pdf(estimate)
        sides = [integrate.simpson(joint[s], x=x[s]) for s in (slice(4001), slice(4000, None))]
        total, scores = null + sum(sides), prior.score(estimate, se=1)
        assert_allclose(scores.posterior_mean, integrate.simpson(joint * x, x=x) / total, atol=1e-3)
        assert_allclose(scores.lfsr, (null + min(sides)) / total, rtol=2e-3)


@pytest.mark.parametrize(
    ("panel", "risk", "lfsr"), [("ashr's", 0.75, 1.1), ("others", 0.4, 0.75), ("unseen", 0.4, 0.75)]
)
def test_errors_are_below_ashrs(panel, risk, lfsr):
    stored, names = bench.load(), [name for name in PANELS[panel] if name != "wide-se"]
    ours = np.array([bench.our_errors(name, 20_000, 4) for name in names])
    theirs = np.array([stored[name, 20_000] for name in names])
    assert (stats.gmean(ours[:, :2] / theirs[:, :2]) < [risk, lfsr]).all()
    assert (ours[:, 3] + ours[:, 0] < 1.02 * (ours[:, 3] + theirs[:, 0])).all()
    assert ours[:, 2].mean() < 0.055


def test_a_null_share_that_varies_with_se_is_found():
    beta, se, effect, *_ = drawn = draw("share-by-se", 200_000)
    prior, scores = fit_and_score(beta, se=se)
    assert_allclose(prior.pi0_at([0.5, 0.8, 2]), [0.5, 0.5, 0.97], atol=0.05)
    wrong, called = scores.posterior_mean * effect <= 0, scores.svalue <= 0.05
    assert 0.04 < wrong[called].mean() < 0.055 and "it varies" in repr(prior)
    # With one share for all, the rough rows' lfsr would be 0.2 too low.
    assert np.abs(scores.lfsr - drawn.oracle()[1])[se > 1.4].mean() < 0.03


@pytest.mark.parametrize(("name", "alpha"), [("unequal-se", 0), ("root-se", 0.5), ("scaled-se", 1)])
def test_growth_with_se_is_found(name, alpha):
    beta, se, *_ = draw(name, 30_000)
    assert fastmix.shrink(beta, se=se).alpha == pytest.approx(alpha, abs=0.1)


def test_null_data_seldom_get_a_call():
    assert bench.our_errors("null", 500, 60)[2] <= 0.05


@pytest.mark.parametrize("is_moderated", [False, True])
def test_degrees_of_freedom_keep_the_error_rate(is_moderated):
    samples = [bench.t_statistics(10, is_moderated, seed) for seed in range(3)]
    beta, se, effect = np.hstack(samples)
    rates = []
    for df in None, 10:
        scores = fit_and_score(beta, se=se, df=df)[1]
        rates.append((scores.posterior_mean * effect <= 0)[scores.svalue <= 0.05].mean())
    assert rates[0] > 0.1 and 0.02 < rates[1] < 0.06


def test_the_largest_t_is_not_certain_when_nulls_have_the_same_tails():
    """The prior alone calls about five rows a sample here, and two of them are wrong."""
    rng, n, wrong = np.random.default_rng(0), 20_000, 0
    for _ in range(10):
        effect, sigma = (
            rng.normal(size=n) * (rng.random(n) < 0.2),
            0.3 * rng.gamma(1, size=n) ** -0.5,
        )
        se = np.sqrt((2 * 0.3**2 + sigma**2 * rng.chisquare(2, n)) / 4)
        scores = fit_and_score(rng.normal(effect, sigma), se=se, df=4)[1]
        wrong += (scores.posterior_mean * effect <= 0)[scores.svalue <= 0.05].sum()
    assert wrong <= 3


def test_luck_in_the_errors_is_not_taken_for_signal():
    rng, n = np.random.default_rng(0), 100_000
    prior = fastmix.shrink(rng.normal(size=n), se=np.sqrt(rng.chisquare(4, n) / 4), df=4)
    assert prior.pi0 > 0.97 and not prior.discoveries().count
    assert "t statistics alone" in prior.notes[0]


@pytest.mark.parametrize(
    ("name", "n", "error"), [("share-by-se", 3000, 2e-3), ("skew", 50_000, 1e-3)]
)
def test_units_signs_and_far_outliers_change_nothing_else(name, n, error):
    beta, se, *_ = draw(name, n)
    expected = fit_and_score(beta, se=se)[1]
    for unit, outliers in (1e-12, []), (-3.7e200, []), (1, [1e30, -400]):
        effects, errors = np.append(beta * unit, outliers), np.append(se, np.ones(len(outliers)))
        prior, scores = fit_and_score(effects, se=errors * abs(unit))
        assert_allclose(
            (scores.posterior_mean[:n] / unit - expected.posterior_mean) / se, 0, atol=error
        )
        assert_allclose(scores.lfsr[:n], expected.lfsr, atol=error)
        assert_allclose(scores.posterior_mean[n:], outliers)
        assert len(prior.notes) == bool(outliers)


def test_a_new_row_far_beyond_the_prior_is_left_as_it_is():
    prior = fastmix.shrink(np.random.default_rng(0).normal(size=5000), se=1)
    scores = prior.score([50, -1e308, 1.0], se=[1, 1e-300, 1])
    assert_allclose(scores.posterior_mean, [50, -1e308, 0], atol=0.05)
    assert_allclose(scores.lfsr, [0, 0, 1], atol=0.1)


FINITE = st.floats(-1e100, 1e100) | st.floats(-5, 5)


@given(
    st.lists(st.tuples(FINITE, st.floats(1e-100, 1e100) | st.just(1.0)), min_size=1, max_size=12)
)
def test_scores_are_in_order_for_any_rows(rows):
    beta, se = np.transpose(rows)
    prior, s = fit_and_score(beta, se=se)
    assert np.isfinite(list(s.values())).all() and 0 <= prior.pi0 <= 1
    assert ((s.lfdr >= 0) & (s.lfdr <= s.lfsr) & (s.lfsr <= 1) & (s.posterior_sd >= 0)).all()
    assert ((s.svalue >= 0) & (s.svalue <= s.lfsr)).all()
    assert (np.diff(s.svalue[s.lfsr.argsort()]) > -1e-3).all()


def test_the_bootstrap_has_the_spread_of_new_samples():
    fits = [
        fastmix.shrink(d.beta, se=1) for d in (draw("big-normal", 3000, 4 * r) for r in range(60))
    ]
    resampled = fits[0].bootstrap(100, rng=0, threads=2)
    for name in "pi1", "effect_rms":
        spread = np.std([getattr(fit, name) for fit in fits])
        assert 0.6 < resampled[name].standard_error / spread < 2.5
    band = resampled.prior_band
    truth = (stats.norm.cdf(band.x / 4) + (band.x >= 0)) / 2
    assert np.mean((band.low <= truth) & (truth <= band.high)) > 0.7
    assert (band.high - band.low).mean() < 0.04
    again = fits[0].bootstrap(100, rng=0, threads=1)
    assert again.distribution.tolist() == resampled.distribution.tolist()
