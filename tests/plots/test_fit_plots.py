"""What the plots of a dominance fit draw, against NumPy and SciPy on the raw values."""

import numpy as np
import pytest
from scipy import special, stats

import fastmix
from fastmix.plots import plot_fit

GENES = fastmix.simulate(20_000, pi1=0.2, rng=0)
Z, P = GENES.z, 2 * stats.norm.sf(np.abs(GENES.z))
CONTROLS = np.random.default_rng(1).normal(size=5000)
AS_PVALUES = {
    "pvalue": P,
    "neglog10p": -np.log10(P),
    "chi2:1": Z**2,
    "f:3,10": 10 / 3 * (1 / special.betaincinv(10 / 2, 3 / 2, P) - 1),
}


def heights(line):
    """A model's count for each bar; the line repeats the first and the last."""
    return line.get_ydata()[1:-1]


def texts(ax):
    return [text.get_text().strip() for text in ax.texts]


def band_at(band, x):
    vertices = band.get_paths()[0].vertices
    ys = vertices[vertices[:, 0] == x, 1]
    return ys.min(), ys.max()


class TestHistogram:
    @pytest.mark.parametrize(
        ("null", "distribution"),
        [("normal", stats.norm()), ("t:4", stats.t(4)), (stats.logistic(), stats.logistic())],
    )
    def test_bars_and_null(self, ax, drawn, null, distribution):
        fit = fastmix.fit(Z, null=null, alternative="two-sided")
        assert fit.plot(ax) is ax
        counts, edges, _ = drawn("All rows").get_data()
        assert counts.tolist() == np.histogram(Z, edges)[0].tolist()
        assert counts.sum() == len(Z)
        expected = fit.pi0 * len(Z) * np.diff(distribution.cdf(edges))
        assert heights(ax.lines[0]) == pytest.approx(expected, abs=1e-6)

    def test_non_null_bars_add_up_the_posteriors(self, ax, drawn):
        fit = fastmix.fit(Z, null="normal")
        fit.plot(ax)
        counts, edges, _ = drawn("Non-null").get_data()
        assert counts == pytest.approx(np.histogram(Z, edges, weights=fit.score(Z).posterior)[0])
        truth = np.histogram(Z[GENES.non_null], edges)[0]
        assert np.abs(counts - truth).sum() < 0.25 * truth.sum()
        assert heights(drawn("Null + non-null")) == pytest.approx(heights(ax.lines[0]) + counts)

    @pytest.mark.parametrize("null", AS_PVALUES)
    def test_skewed_statistics_are_shown_as_pvalues(self, ax, drawn, null):
        fit = fastmix.fit(AS_PVALUES[null], null=null)
        fit.plot(ax)
        assert drawn("All rows").get_data()[0].tolist() == np.histogram(P, 40, (0, 1))[0].tolist()
        assert heights(ax.lines[0]) == pytest.approx(fit.pi0 * len(P) / 40)
        assert drawn("Non-null").get_data()[0].argmax() == 0

    @pytest.mark.parametrize(("m", "most_bars"), [(50, 15), (5000, 80)])
    def test_the_null_of_controls_is_their_histogram(self, ax, drawn, m, most_bars):
        fit = fastmix.fit(Z, control=CONTROLS[:m], alternative="greater")
        fit.plot(ax)
        edges = drawn("All rows").get_data()[1]
        expected = fit.pi0 * len(Z) * np.histogram(CONTROLS[:m], edges)[0] / m
        assert heights(ax.lines[0]) == pytest.approx(expected)
        assert len(expected) <= most_bars

    def test_counts_get_a_bar_each(self, ax, drawn):
        rng = np.random.default_rng(0)
        x = np.append(rng.poisson(3, 4000), rng.poisson(12, 1000))
        fit = fastmix.fit(x, null=stats.poisson(3), alternative="greater")
        fit.plot(ax)
        counts, edges, _ = drawn("All rows").get_data()
        assert counts.tolist() == np.bincount(x).tolist()
        assert edges == pytest.approx(np.arange(x.max() + 2) - 0.5)
        expected = fit.pi0 * len(x) * stats.poisson(3).pmf(np.arange(x.max() + 1))
        assert heights(ax.lines[0]) == pytest.approx(expected, abs=1e-6)

    def test_counts_with_a_lone_top_class(self, ax, drawn):
        values, options = AWKWARD["grain"]
        fastmix.fit(values, **options).plot(ax)
        assert drawn("All rows").get_data()[0].tolist() == np.bincount(values.astype(int)).tolist()

    @pytest.mark.parametrize("dtype", [np.float64, np.float32])
    def test_rounded_values_make_no_comb(self, ax, drawn, dtype):
        levels = np.arange(-500, 501) / 100
        counts = np.round(1e8 * np.diff(stats.norm.cdf(np.append(levels, 5.01) - 0.005)))
        fastmix.fit(levels.astype(dtype), counts=counts, null="normal").plot(ax)
        bars, edges, _ = drawn("All rows").get_data()
        assert bars[10:-10] == pytest.approx(1e8 * np.diff(stats.norm.cdf(edges))[10:-10], rel=1e-3)

    def test_outliers_are_counted_but_do_not_set_the_range(self, ax, drawn):
        fastmix.fit(np.append(Z, [-np.inf, 200, 1e300, np.inf]), null="normal").plot(ax)
        assert ax.get_xlim() == pytest.approx((Z.min(), Z.max()))
        assert drawn("All rows").get_data()[0].sum() == len(Z)
        assert texts(ax) == ["← 1 more", "3 more →"]

    def test_a_towering_bar_is_cut_and_labelled(self, ax):
        p = np.append(np.zeros(4000), np.arange(0.5, 4000) / 4000)
        fastmix.fit(p, null="pvalue").plot(ax)
        assert 100 < ax.get_ylim()[1] < 1000
        assert texts(ax) == ["↑ 4,100"]

    @pytest.mark.parametrize(("values", "null"), [(Z, "normal"), (P, "pvalue")])
    def test_filtered_input_shows_only_what_passed(self, ax, drawn, values, null):
        kept = P < 0.01
        fit = fastmix.fit(values[kept], null=null, n_tests=len(P))
        fit.plot(ax)
        assert drawn("All rows").get_data()[0].sum() == kept.sum()
        by_chance = fit.pi0 * len(P) * P[kept].max()
        assert heights(ax.lines[0]).sum() == pytest.approx(by_chance, rel=1e-4)
        assert ("filtered out" in texts(ax)) == (null == "normal")


class TestQQ:
    @staticmethod
    def points(ax, n):
        """The rank and the height of each dot."""
        x, y = np.concatenate(
            [dots.get_xydata() for dots in ax.lines if dots.get_marker() == "."]
        ).T
        ranks = (n + 1) * 10**-x
        assert ranks == pytest.approx(ranks.round())
        return ranks.round().astype(int), y

    @pytest.mark.parametrize(("null", "values"), [("normal", Z), *AS_PVALUES.items()])
    def test_points_are_the_sorted_pvalues(self, ax, null, values):
        fastmix.fit(values, null=null).plot(ax, "qq")
        ranks, y = self.points(ax, len(P))
        assert y == pytest.approx(-np.log10(np.sort(P)[ranks - 1]), abs=1e-6)
        assert {*range(1, 31), len(P)} <= set(ranks)

    def test_discoveries_are_those_of_benjamini_and_hochberg(self, ax, drawn):
        fastmix.fit(P, null="pvalue", pi0=1).plot(ax, "qq")
        called = P[stats.false_discovery_control(P) <= 0.05]
        assert drawn("FDR").get_label() == f"{len(called):,} at 5% FDR"
        assert drawn("Other").get_ydata().max() < -np.log10(called.max())
        assert drawn("FDR").get_ydata().min() >= -np.log10(called.max())

    def test_band_is_that_of_uniform_order_statistics(self, ax, drawn):
        fastmix.fit(P[:20], null="pvalue").plot(ax, "qq")
        for rank in (1, 7, 20):
            truth = -np.log10(stats.beta(rank, 21 - rank).ppf([0.975, 0.025]))
            assert band_at(drawn("95%"), -np.log10(rank / 21)) == pytest.approx(truth)

    def test_band_allows_for_few_controls(self, ax, drawn):
        fastmix.fit(Z[:999], control=CONTROLS[:50], alternative="greater").plot(ax, "qq")
        rng = np.random.default_rng(0)
        hundredth = rng.beta(100, 900, 20_000)
        pvalues = (1 + rng.binomial(50, hundredth)) / 51
        x = drawn("95%").get_paths()[0].vertices[:, 0]
        low, high = band_at(drawn("95%"), x[np.abs(x - 1).argmin()])
        assert 0.9 < np.mean((10**-high <= pvalues) & (pvalues <= 10**-low)) < 0.99
        assert drawn("Limit").get_ydata()[0] == pytest.approx(np.log10(51))

    def test_pvalues_that_underflow_keep_their_height_and_order(self, ax):
        x = np.append(-np.log10(P), [400, 500, 450, 5000, np.inf])
        fastmix.fit(x, null="neglog10p").plot(ax, "qq")
        ranks, y = self.points(ax, len(x))
        assert y[ranks.argsort()][:3] == pytest.approx([500, 450, 400])
        assert [len(line.get_xdata()) for line in ax.lines if line.get_marker() == "^"] == [2]
        height_of_diagonal = (ax.transScale + ax.transLimits).transform((0, 4.3))[1]
        assert height_of_diagonal > 0.15

    def test_far_z_values_in_both_tails(self, ax):
        fastmix.fit(np.append(Z, [-45, 50, 40]), null="normal").plot(ax, "qq")
        ranks, y = self.points(ax, len(Z) + 3)
        truth = -(np.log(2) + stats.norm.logsf([50, 45, 40])) / np.log(10)
        assert y[ranks.argsort()][:3] == pytest.approx(truth)

    def test_filtered_rows_are_ranked_among_all_tests(self, ax):
        fastmix.fit(P[P < 0.01], null="pvalue", n_tests=len(P)).plot(ax, "qq")
        ranks, y = self.points(ax, len(P))
        assert y == pytest.approx(-np.log10(np.sort(P)[ranks - 1]))


class TestRatio:
    def test_curve_and_chosen_point(self, ax, drawn):
        fit = fastmix.fit(P, null="pvalue")
        fit.plot(ax, "ratio")
        alpha, ratio = drawn("Observed").get_data()
        shares = (1 - alpha[:, None] <= P).mean(axis=1)
        assert alpha * ratio == pytest.approx(shares, abs=1e-4)
        assert drawn("Null share").get_ydata()[0] == fit.pi0
        ((x, y),) = drawn("Chosen").get_xydata()
        assert x == fit.estimate.alpha_star
        assert y == pytest.approx((1 - x <= P).mean() / x, abs=1e-3)
        assert ax.get_ylim()[0] < min(y, fit.pi0)

    def test_the_literal_point_is_the_null_share(self, ax, drawn):
        fit = fastmix.fit(Z[:500], control=CONTROLS[:500], alternative="greater", literal=True)
        fit.plot(ax, "ratio")
        assert drawn("Chosen").get_xydata().tolist() == [[fit.estimate.alpha_star, fit.pi0]]

    def test_band_is_two_binomial_errors(self, ax, drawn):
        fastmix.fit(P, null="pvalue").plot(ax, "ratio")
        alpha = drawn("Observed").get_xdata()
        middle = alpha[np.abs(alpha - 0.5).argmin()]
        error = stats.sem(1 - middle <= P) / middle
        assert np.ptp(band_at(drawn("errors"), middle)) == pytest.approx(4 * error, rel=1e-3)

    def test_a_fixed_share_has_no_chosen_point(self, ax):
        fastmix.fit(P, null="pvalue", pi0=0.9).plot(ax, "ratio")
        assert [line.get_label() for line in ax.lines[1:]] == ["Null share, 0.9000 (fixed)"]


class TestLocalFdr:
    def test_curve_is_the_score_and_near_the_truth(self, ax, drawn):
        fit = fastmix.fit(Z, null="normal")
        fit.plot(ax, "lfdr")
        x, y = drawn("Local FDR").get_data()
        assert y == pytest.approx(fit.score(x).lfdr)
        assert np.abs(np.interp(Z, x, y) - GENES.lfdr).mean() < 0.03
        called = Z[fit.score(Z).qvalue <= 0.05]
        cuts = [segment[0, 0] for segment in drawn("Threshold").get_segments()]
        assert cuts == [called[called < 0].max(), called[called > 0].min()]

    @pytest.mark.parametrize("null", AS_PVALUES)
    def test_skewed_statistics_are_shown_as_log_pvalues(self, ax, drawn, null):
        fit = fastmix.fit(AS_PVALUES[null], null=null)
        fit.plot(ax, "lfdr")
        shown = np.interp(-np.log10(P), *drawn("Local FDR").get_data())
        assert np.abs(shown - fit.score(AS_PVALUES[null]).lfdr).mean() < 0.003

    def test_outliers_do_not_set_the_range(self, ax):
        fastmix.fit(np.append(Z, [1e15, np.inf]), null="normal").plot(ax, "lfdr")
        assert Z.max() <= ax.get_xlim()[1] < 15
        assert texts(ax) == ["2 more →"]

    def test_band_is_one_minus_the_posterior_band(self, ax, drawn):
        fit = fastmix.fit(P, null="pvalue")
        bootstrap = fit.bootstrap(100, confidence_level=0.9, rng=0)
        plot_fit(fit, ax, "lfdr", bootstrap=bootstrap)
        band, vertices = bootstrap.posterior_band, drawn("90% boot").get_paths()[0].vertices
        for p, low, high in zip(band.x, band.low, band.high, strict=True):
            ys = vertices[np.abs(vertices[:, 0] + np.log10(p)) < 1e-12, 1]
            assert (ys.min(), ys.max()) == pytest.approx((1 - high, 1 - low))

    def test_band_follows_the_steep_edge_of_filtered_input(self, ax, drawn):
        fit = fastmix.fit(P[P < 1e-3], null="pvalue", n_tests=len(P))
        plot_fit(fit, ax, "lfdr", bootstrap=fit.bootstrap(100, rng=0))
        for x, lfdr in drawn("Local FDR").get_xydata()[:50]:
            low, high = band_at(drawn("bootstrap"), x)
            assert low <= lfdr <= high


GRAIN = fastmix.datasets.grain()
AWKWARD = {
    "twenty": (P[:20], {"null": "pvalue"}),
    "two": ([0.3, -1.0], {"null": "normal"}),
    "only infinite": ([np.inf, -np.inf] * 5, {"null": "normal"}),
    "huge": (np.append(Z[:50], np.full(50, -1.7e308)), {"null": "normal"}),
    "one control": (Z[:50], {"control": [0.0], "alternative": "two-sided"}),
    "only tiny": (10.0 ** -np.arange(4, 80), {"null": "pvalue"}),
    "only underflow": ([400.0, 500, 2000], {"null": "neglog10p", "n_tests": 10**6}),
    "less": (-np.abs(Z[:999]), {"null": "t:1", "alternative": "less"}),
    "reversed": (1 - P[:999], {"null": "pvalue", "alternative": "greater"}),
    "absolute": (np.abs(Z[:999]), {"null": "normal"}),
    "empirical": (1e9 + Z, {"null": "empirical"}),
    "multinomial": (Z, {"control": CONTROLS, "alternative": "two-sided", "method": "multinomial"}),
    "mhde": (Z[:999], {"null": "normal", "method": "mhde", "tilt": "quadratic"}),
    "literal": (Z[:999], {"control": CONTROLS, "alternative": "greater", "literal": True}),
    "grain": (
        GRAIN.levels.repeat(GRAIN.counts),
        {
            "control": GRAIN.levels.repeat(GRAIN.control_counts),
            "alternative": "greater",
            "method": "mle",
        },
    ),
}


@pytest.mark.filterwarnings("ignore::DeprecationWarning")  # Old matplotlib's use of pyparsing.
@pytest.mark.filterwarnings("error::UserWarning")
@pytest.mark.parametrize("case", AWKWARD)
def test_awkward_fits_lose_no_row_and_keep_finite_axes(ax, drawn, case):
    values, options = AWKWARD[case]
    fit = fastmix.fit(values, **options)
    fit.plot(ax)
    beyond = [text.strip("←→ more").replace(",", "") for text in texts(ax) if "more" in text]
    assert drawn("All rows").get_data()[0].sum() + sum(map(int, beyond)) == len(values)
    for kind in ("ratio", "qq", "lfdr"):
        ax.clear()
        fit.plot(ax, kind)
        (left, right), (bottom, top) = ax.get_xlim(), ax.get_ylim()
        assert -np.inf < left < right < np.inf
        assert -np.inf < bottom < top < np.inf


@pytest.mark.parametrize("kind", ["histogram", "ratio", "qq", "lfdr"])
def test_a_billion_rows_draw_few_points(ax, kind):
    fit = fastmix.fit(Z, counts=np.full(len(Z), 50_000), null="normal")
    fit.plot(ax, kind)
    assert fit.n == 10**9
    assert 0 < sum(len(line.get_xdata()) for line in ax.lines) < 3000


def test_mistakes_are_named(ax):
    fit = fastmix.fit(Z, null="normal")
    with pytest.raises(fastmix.InputError, match="histogram, ratio, qq, lfdr, not 'pie'"):
        fit.plot(ax, "pie")
    with pytest.raises(fastmix.InputError, match="belongs to the kind 'lfdr'"):
        plot_fit(fit, ax, bootstrap=fit.bootstrap(10, rng=0))
