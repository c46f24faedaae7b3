"""What all plots share: the axes, the colours and the labels."""

import io
from collections.abc import Callable, Mapping
from importlib import import_module
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from ..base.errors import InputError
from ..base.terminal import printable
from ..passes.selection import ARRAY

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

T = TypeVar("T")

FIGURE_SIZE = (5.0, 3.6)  # Inches: small enough that the labels can be read on a phone.
PLAIN_TEXT: dict[str, Any] = {"parse_math": False, "usetex": False}  # A user's `$` is no formula.
LONGEST_NAME = 40

# From Okabe and Ito's palette, which colour-blind readers can tell apart.
BLUE, ORANGE, GREEN, PINK, SKY, GOLD = PALETTE = (
    "#0072b2",
    "#d55e00",
    "#009e73",
    "#cc79a7",
    "#56b4e9",
    "#e69f00",
)
GREY, PALE = "#6b7280", "#cfd4da"


def require_matplotlib() -> None:
    """Raise `InputError` unless matplotlib is installed."""
    try:
        import_module("matplotlib")
    except ImportError:
        raise InputError("plots need matplotlib: install fastmix with its 'plot' extra") from None


def new_figure() -> "Figure":
    """Only this goes through pyplot, so that `pyplot.show()` and notebooks find the figure."""
    require_matplotlib()
    from matplotlib import pyplot

    return pyplot.figure(layout="constrained")


def axes_or_new(ax: "Axes | None") -> "Axes":
    return new_figure().subplots() if ax is None else ax


def render(draw: Callable[["Figure"], object], file_format: str) -> bytes:
    """Make an image without a screen. The user's matplotlib settings neither apply nor change."""
    require_matplotlib()
    from matplotlib import style
    from matplotlib.figure import Figure

    image = io.BytesIO()
    undated = {"Date": None} if file_format == "svg" else None
    with style.context(["default", {"svg.hashsalt": "fastmix"}]):
        figure = Figure(figsize=FIGURE_SIZE, layout="constrained")
        draw(figure)
        figure.savefig(image, format=file_format, dpi=150, metadata=undated)
    return image.getvalue()


def choose(name: str, choice: str, choices: Mapping[str, T]) -> T:
    if choice not in choices:
        raise InputError(f"{name} must be one of {', '.join(choices)}, not {choice!r}")
    return choices[choice]


def column_name(name: str | None) -> str:
    """A column's name, fit for an axis; empty for an array."""
    text = "" if name in (None, ARRAY) else printable(str(name))
    return (
        text if len(text) <= LONGEST_NAME else text[: LONGEST_NAME - 1] + "\N{HORIZONTAL ELLIPSIS}"
    )


def label_axes(ax: "Axes", xlabel: str, ylabel: str) -> None:
    ax.set_xlabel(xlabel, **PLAIN_TEXT)
    ax.set_ylabel(ylabel)
    ax.spines[["top", "right"]].set_visible(False)


def finish(ax: "Axes", xlabel: str, ylabel: str, ncols: int = 2) -> None:
    """Label the axes, and put the legend in the room that `set_height` left."""
    label_axes(ax, xlabel, ylabel)
    ax.legend(
        loc="upper center",
        ncols=ncols,
        edgecolor="none",
        fontsize="small",
        borderaxespad=0,
        handlelength=1.4,
        columnspacing=1.2,
    )


def set_height(ax: "Axes", low: float, high: float) -> None:
    """Show `low` to `high`, and leave room above for the legend."""
    scale = ax.yaxis.get_transform()
    bottom, top = scale.transform([low, high])
    ax.set_ylim(low, scale.inverted().transform([top + 0.24 * (top - bottom)])[0])


def mark_off_scale(ax: "Axes", below: float, above: float) -> None:
    """Say how many values lie beyond each end of the x axis."""
    for count, x, side, text in (
        (below, 0.01, "left", "\N{LEFTWARDS ARROW} {} more"),
        (above, 1.0, "right", "{} more \N{RIGHTWARDS ARROW}"),
    ):
        if round(count):
            label = text.format(f"{round(count):,}")
            ax.text(x, 0.45, label, transform=ax.transAxes, ha=side, color=GREY, size="small")


def percent(share: float) -> str:
    """Such as 12.3% or 0.0045%: a small share keeps two digits."""
    if not 0 < share < 0.01:
        return f"{share:.1%}"
    return f"{np.format_float_positional(100 * share, 2, fractional=False, trim='-')}%"


def number(value: float, spread: float) -> str:
    """Four digits, or as many more as it takes to show a tenth of `spread` at a large offset."""
    needed = 2 + np.log10(abs(value) / spread) if 0 < spread < abs(value) < np.inf else 0
    return f"{value:.{int(np.clip(needed + 1, 4, 16))}g}"


def short_count(count: float, position: float) -> str:
    """A tick label such as 2,500 or 1.5M."""
    for size, unit in ((1e12, "T"), (1e9, "G"), (1e6, "M")):
        if count >= size:
            return f"{count / size:g}{unit}"
    return f"{count:,g}"
