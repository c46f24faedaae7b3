"""The plots of a bootstrap, a location mixture and an influence study."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from matplotlib import pyplot
from scipy import stats

import fastmix
from fastmix.plots import check_figure, plot_influence, plot_location, save_influence
from fastmix.plots.bars import Bars, span, window
from fastmix.results.bootstrap import Bootstrap, Spread
from fastmix.study.table import Table
from fastmix.tally.bins import Tally

NOT_A_FORMULA = r"$\nonsense{$"
ORDINARY = st.floats(-1e100, 1e100, allow_subnormal=False).filter(lambda x: not 0 < abs(x) < 1e-100)


@given(st.lists(ORDINARY | st.integers(-5, 5) | st.sampled_from([np.inf, -np.inf]), min_size=1))
def test_bars_count_every_value_once(values):
    values = np.array(values, float)
    tally = Tally.of(values)
    low, high = span(window(tally))
    bars = Bars.of(tally, (low, high))
    cells = (bars.edges[:-1, None] < values) & (values <= bars.edges[1:, None])
    assert bars.counts.tolist() == cells.sum(axis=1).tolist()
    assert bars.below + bars.counts.sum() + bars.above == len(values)
    assert bars.counts.sum() >= np.count_nonzero((low <= values) & (values <= high))
    assert 2 * bars.counts.sum() >= np.isfinite(values).sum()


class TestBootstrap:
    def test_replicates_estimate_and_interval(self, ax, drawn):
        fit = fastmix.fit(fastmix.simulate(5000).z, null="normal")
        bootstrap = fit.bootstrap(300, confidence_level=0.9, rng=0)
        assert bootstrap.plot(ax) is ax
        counts, edges, _ = ax.patches[0].get_data()
        assert counts.tolist() == np.histogram(bootstrap.distribution, edges)[0].tolist()
        assert drawn("Estimate").get_xdata()[0] == fit.pi1
        ends = drawn("90% interval").get_paths()[0].vertices[:, 0]
        assert (ends.min(), ends.max()) == bootstrap.confidence_interval

    @pytest.mark.parametrize(
        ("spread", "in_bars", "beyond"),
        [
            (Spread(2.0, (1.0, np.inf), np.array([1, 2, 3, np.inf, np.inf, np.nan])), 3, 2),
            (Spread(np.inf, (np.inf, np.inf), np.full(4, np.inf)), 0, 4),
            (Spread(0.0, (0.0, 0.0), np.zeros(9)), 9, 0),
            (Spread(np.nan, (np.nan, np.nan), np.full(9, np.nan)), 0, 0),
        ],
    )
    def test_infinite_constant_and_undefined_parameters(self, ax, spread, in_bars, beyond):
        Bootstrap({"pi1": None, NOT_A_FORMULA: spread}, 0.95, 0).plot(ax, NOT_A_FORMULA)
        assert ax.patches[0].get_data()[0].sum() == in_bars
        assert [text.get_text() for text in ax.texts] == [f"{beyond} more →"] * bool(beyond)
        assert ax.get_xlabel() == NOT_A_FORMULA

    def test_labels_keep_their_digits_at_an_offset(self, ax, drawn):
        spread = Spread(1e9 + 0.5, (1e9 + 0.25, 1e9 + 0.75), 1e9 + np.linspace(0.2, 0.8, 50))
        Bootstrap({"location1": spread}, 0.95, 0).plot(ax)
        assert drawn("interval").get_label() == "95% interval, 1000000000.25 to 1000000000.75"

    def test_unknown_parameter(self, ax):
        with pytest.raises(fastmix.InputError, match="one of pi1, not 'beta'"):
            Bootstrap({"pi1": None}, 0.95, 0).plot(ax, "beta")


@pytest.fixture(scope="module")
def laplace():
    rng = np.random.default_rng(0)
    x = rng.laplace(size=30_000) + rng.choice([-3, 3], 30_000, p=[0.3, 0.7])
    return x, fastmix.fit_location(x)


class TestLocation:
    def test_components_are_the_true_ones(self, ax, drawn, laplace):
        values, fit = laplace
        assert fit.plot(ax) is ax
        counts, edges, _ = drawn("Values (").get_data()
        assert counts[1:-1].tolist() == np.histogram(values, edges)[0][1:-1].tolist()
        half = (edges[1] - edges[0]) / 2
        for line, location, weight in zip(ax.lines, (-3, 3), (0.3, 0.7), strict=False):
            x, y = line.get_data()
            truth = np.diff(stats.laplace(location).cdf([x - half, x + half]), axis=0)[0]
            assert y / (len(values) * weight) == pytest.approx(truth, abs=0.1 * truth.max())
        assert drawn("Mixture").get_ydata() == pytest.approx(
            ax.lines[0].get_ydata() + ax.lines[1].get_ydata()
        )

    def test_estimates_of_g(self, ax, drawn, laplace):
        plot_location(laplace[1], ax, "cdf")
        for label in ("Smooth", "inversion", "monotone"):
            t, cdf = drawn(label).get_data()
            assert cdf == pytest.approx(stats.laplace.cdf(t), abs=0.02)

    def test_density_of_g(self, ax, drawn, laplace):
        plot_location(laplace[1], ax, "pdf")
        t, density = drawn("Smooth").get_data()
        assert np.trapezoid(np.abs(density - stats.laplace.pdf(t)), t) < 0.05
        assert drawn("Normal").get_ydata() == pytest.approx(stats.norm.pdf(t, 0, laplace[1].scale))

    def test_old_faithful_with_an_outlier(self, ax):
        fastmix.fit_location(np.append(fastmix.datasets.faithful(), 1e15)).plot(ax)
        assert 30 < ax.get_xlim()[0] < 43 < 96 < ax.get_xlim()[1] < 110
        assert [text.get_text() for text in ax.texts] == ["1 more →"]

    @pytest.mark.parametrize("k", [1, 3])
    def test_only_two_components_can_be_inverted(self, ax, k):
        plot_location(fastmix.fit_location(fastmix.datasets.faithful(), k), ax, "cdf")
        assert [line.get_label().split()[0] for line in ax.lines] == ["Smooth", "Normal"]


class TestInfluence:
    TABLE = Table.of(
        NOT_A_FORMULA,
        [
            {"model": model, "pi1": 0.25, "m": m, "n": 100, "method": method, "outlier": x}
            | {"influence": slope * x + m, "standard_error": 0.5}
            for model, m in (("M1", 50), (NOT_A_FORMULA, 0))
            for method, slope in (("cdf", 1), (f"_{NOT_A_FORMULA}", 2))
            for x in (3.0, -1.0, 2.0)
        ],
    )

    @pytest.fixture(autouse=True)
    def off_screen(self):
        pyplot.switch_backend("agg")
        yield
        pyplot.close("all")

    def test_a_panel_for_each_setting_and_a_curve_for_each_method(self):
        first, second = plot_influence(self.TABLE)
        assert first.get_title() == "M1, pi1 = 0.25, m = 50, n = 100"
        assert "known null" in second.get_title()
        assert first.lines[0].get_xydata().tolist() == [[-1, 49], [2, 52], [3, 53]]
        assert second.lines[1].get_xydata().tolist() == [[-1, -2], [2, 4], [3, 6]]
        assert set(second.collections[0].get_paths()[0].vertices[:, 1]) == {-2, 0, 1, 3, 2, 4}
        labels = [text.get_text() for text in first.figure.legends[0].get_texts()]
        assert labels == ["cdf", f"_{NOT_A_FORMULA}"]

    def test_a_real_study(self):
        table = fastmix.study.influence_study(
            models="M2", pi1=0.5, methods="cdf", outliers=[-5, 9], repetitions=3, rng=0
        )
        (ax,) = plot_influence(table)
        assert ax.lines[0].get_ydata().tolist() == table["influence"].tolist()

    @pytest.mark.parametrize(
        ("name", "start"), [("a.png", b"\x89PNG"), ("a.PDF", b"%PDF"), ("a.svg", b"<?xml")]
    )
    def test_saving(self, tmp_path, name, start):
        check_figure(tmp_path / name)
        save_influence(self.TABLE, tmp_path / name)
        assert (tmp_path / name).read_bytes().startswith(start)
        assert pyplot.get_fignums() == []

    def test_mistakes_are_named(self, tmp_path):
        with pytest.raises(fastmix.InputError, match=r"\.png, \.svg, \.pdf, not '\.doc'"):
            check_figure(tmp_path / "a.doc")
        with pytest.raises(fastmix.InputError, match="does not exist"):
            check_figure(tmp_path / "absent" / "a.png")
        with pytest.raises(fastmix.InputError, match="influence_study"):
            plot_influence(Table.of("Another study", [{"bias": 0.0}]))
        assert pyplot.get_fignums() == []
