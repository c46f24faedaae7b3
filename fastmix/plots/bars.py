"""Histograms of a tally, with a range that outliers do not set and bars that ties do not comb."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from ..base.resampling import Interval
from ..kernels.jit import Floats
from ..tally.bins import Tally
from ..tally.rounding import rounding_step
from .canvas import GREY, PALE, mark_off_scale, set_height, short_count

if TYPE_CHECKING:
    from matplotlib.axes import Axes

FENCE = 6  # In interquartile ranges: 8.8 SD from the middle of a normal sample.
LARGEST = 1e150  # Larger values are off every scale, as matplotlib overflows on them.
MOST_BARS = 80
FEWEST_FOR_CURVE = 30


def window(tally: Tally) -> Interval:
    """The range of the values without far outliers; (inf, -inf) if none is finite."""
    finite = _select(tally, np.abs(tally.points) < LARGEST)
    if finite.n == 0:
        return np.inf, -np.inf
    # Where most values are tied, the quartiles coincide and wider quantiles stand in.
    for tail in (0.25, 0.1, 0.01, 0.001, 0):
        low, high = map(float, finite.quantile([tail, 1 - tail]))
        if low < high:
            break
    reach = FENCE * (high - low)
    near = _select(finite, (low - reach <= finite.points) & (finite.points <= high + reach))
    return float(near.low[0]), float(near.high[-1])


def _select(tally: Tally, kept: Any) -> Tally:
    return Tally(tally.low[kept], tally.high[kept], tally.counts[kept])


def span(*ranges: Interval) -> Interval:
    """The least range of some width that holds the finite ends of all these."""
    ends = np.array(ranges)[np.abs(ranges) < LARGEST]
    low, high = (float(ends.min()), float(ends.max())) if len(ends) else (0.0, 0.0)
    margin = 0 if low < high else 0.05 * (abs(low) or 1)
    return low - margin, high + margin


def bars_for(n: int) -> int:
    return int(np.clip(2 * np.sqrt(n), 10, MOST_BARS))


def _lattice(tally: Tally, limits: Interval, bars: int) -> tuple[float, float]:
    """The step between the possible values within the limits (0 if any is possible), and one."""
    low, high = limits
    shown = (low <= tally.points) & (tally.points <= high)
    if not (tally.exact and shown.any()):
        return 0.0, low
    values = Tally.of(tally.points[shown], tally.counts[shown])
    step = rounding_step(values) if len(values.counts) > 1 else (high - low) / bars
    step = step or float((values.points % 1 == 0).all())  # Counts with a lone top class, say.
    return step * (step > 1e-4 * (high - low)), float(values.points[values.counts.argmax()])


@dataclass(frozen=True, eq=False)
class Bars:
    """Equal cells, their counts, and the counts beyond them."""

    edges: Floats
    counts: Floats
    below: float
    above: float

    @classmethod
    def of(cls, tally: Tally, limits: Interval, most: int = MOST_BARS) -> "Bars":
        low, high = limits
        number = min(bars_for(tally.n), most)
        step, value = _lattice(tally, limits, number)
        if step:
            # Counts and rounded values: every bar takes the same number of possible values.
            width = step * max(round((high - low) / number / step), 1)
            start = value - step * (np.floor((value - low) / step + 0.49) + 0.5)
            edges = start + width * np.arange(np.ceil((high - start) / width) + 1)
        else:
            edges = np.linspace(low, high, number + 1)
            edges[0] = np.nextafter(low, -np.inf)  # Cells are open on the left.
        counts = tally.count_cells(edges)
        return cls(edges, counts[1:-1], counts[0], counts[-1])

    @property
    def centres(self) -> Floats:
        return self.edges[:-1] / 2 + self.edges[1:] / 2

    def draw(self, ax: "Axes", label: str | None, tallest_curve: float = 0.0) -> None:
        """Draw the bars. One or two that would flatten the rest are cut, and show their count."""
        ax.stairs(self.counts, self.edges, fill=True, color=PALE, linewidth=0, label=label)
        top = max(self.counts.max(), tallest_curve, 1)
        usual = max(np.sort(self.counts)[-3:][0], tallest_curve)
        if tallest_curve and top > 8 * usual and usual >= 5:
            top = 4 * usual
            self._label_cut_bars(ax, top)
        ax.set_xlim(self.edges[0], self.edges[-1])
        set_height(ax, 0, top)
        ax.locator_params(axis="y", integer=True, nbins=6)
        ax.locator_params(axis="x", nbins=7)
        ax.yaxis.set_major_formatter(short_count)
        mark_off_scale(ax, self.below, self.above)

    def _label_cut_bars(self, ax: "Axes", top: float) -> None:
        for order, bar in enumerate(np.flatnonzero(self.counts > 1.2 * top)):
            on_left = bar < len(self.counts) / 2
            ax.text(
                self.edges[bar + on_left],
                top * (0.95 - 0.1 * order),
                f" \N{UPWARDS ARROW} {self.counts[bar]:,.0f} ",
                ha="left" if on_left else "right",
                color=GREY,
                size="small",
            )

    def draw_expected(self, ax: "Axes", counts: Floats, smooth: bool, **style: Any) -> None:
        """Draw a model's count for each cell: as a curve if that is fair, and else as steps."""
        smooth = smooth and len(counts) >= FEWEST_FOR_CURVE
        x = np.concatenate([self.edges[:1], self.centres, self.edges[-1:]])
        drawstyle = "default" if smooth else "steps-mid"
        ax.plot(x, np.pad(counts, 1, mode="edge"), drawstyle=drawstyle, **style)
