"""The alpha-influence curves of a study."""

import textwrap
from functools import partial
from os import PathLike, fspath
from pathlib import PurePath
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..base.errors import InputError
from ..io import atomic_output, check_side_output
from . import canvas
from .canvas import GREY, PALETTE, PLAIN_TEXT, choose, label_axes

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..study.table import Table

SETTING = ("model", "pi1", "m", "n")
FORMATS = {".png": "png", ".svg": "svg", ".pdf": "pdf"}
LINE_STYLES = ("-", "--", ":", "-.")
PANEL_SIZE = (3.8, 2.7)
MOST_PANELS = 100


def plot_influence(table: "Table") -> NDArray[Any]:
    """Draw how far one outlier moves each method, on a new pyplot figure.

    Parameters
    ----------
    table : from `fastmix.study.influence_study`.

    Returns
    -------
    A vector of axes, one for each setting. Each has a curve for each method, with a band of two
    standard errors.

    Examples
    --------
    >>> import fastmix
    >>> from matplotlib import pyplot
    >>> table = fastmix.study.influence_study(models="M1", methods="cdf", outliers=[-9, 9], rng=0)
    >>> [ax.get_title() for ax in plot_influence(table)]
    ['M1, pi1 = 0.25, m = 100, n = 100', 'M1, pi1 = 0.75, m = 100, n = 100']
    >>> pyplot.close()
    """
    panels = _panels(table)
    return _draw(table, panels, canvas.new_figure())


def check_figure(path: str | PathLike[str]) -> None:
    """Raise now for all that would stop `save_influence` from writing to `path`."""
    canvas.require_matplotlib()
    _format_of(path)
    check_side_output(path, [], table=False)


def save_influence(table: "Table", path: str | PathLike[str]) -> None:
    """Write `plot_influence` to a PNG, SVG or PDF file, whole or not at all."""
    image = canvas.render(partial(_draw, table, _panels(table)), _format_of(path))
    with atomic_output(path) as stream:
        stream.write(image)


def _format_of(path: str | PathLike[str]) -> str:
    return choose("a plot's extension", PurePath(fspath(path)).suffix.lower(), FORMATS)


def _panels(table: "Table") -> dict[tuple[Any, ...], list[int]]:
    """The rows of each setting."""
    if "influence" not in getattr(table, "columns", ()):
        raise InputError("influence curves need the table of fastmix.study.influence_study")
    panels: dict[tuple[Any, ...], list[int]] = {}
    for row, setting in enumerate(zip(*(table[name] for name in SETTING), strict=True)):
        panels.setdefault(setting, []).append(row)
    if len(panels) > MOST_PANELS:
        raise InputError(f"a plot holds up to {MOST_PANELS} settings, not {len(panels):,}")
    return panels


def _draw(
    table: "Table", panels: dict[tuple[Any, ...], list[int]], figure: "Figure"
) -> NDArray[Any]:
    columns = int(np.sqrt(len(panels) + 2))
    rows = -(-len(panels) // columns)
    figure.set_size_inches(max(columns, 1.6) * PANEL_SIZE[0], rows * PANEL_SIZE[1] + 0.8)
    methods = list(dict.fromkeys(table["method"].tolist()))
    axes = [figure.add_subplot(rows, columns, index + 1) for index in range(len(panels))]
    for ax, ((model, pi1, m, n), own) in zip(axes, panels.items(), strict=True):
        _draw_panel(ax, {name: table[name][own] for name in table.columns}, methods)
        controls = f"m = {m:,}" if m else "known null"
        title = f"{model}, pi1 = {pi1:g}, {controls}, n = {n:,}"
        ax.set_title(textwrap.fill(title, 42), size="medium", **PLAIN_TEXT)
    figure.suptitle(table.title, size="medium", **PLAIN_TEXT)
    curves, per_row = axes[0].lines[: len(methods)], 2 * max(columns, 2)
    legend = figure.legend(
        curves, [" "] * len(methods), loc="outside lower center", ncols=per_row, frameon=False
    )
    for text, method in zip(legend.get_texts(), methods, strict=True):
        text.set(text=method, **PLAIN_TEXT)  # Given up front, `_name` could be left out.
    return np.array(axes)


def _draw_panel(ax: "Axes", columns: dict[str, NDArray[Any]], methods: list[str]) -> None:
    for index, method in enumerate(methods):
        rows = np.flatnonzero(columns["method"] == method)
        rows = rows[columns["outlier"][rows].argsort()]
        x, y, error = (columns[name][rows] for name in ("outlier", "influence", "standard_error"))
        turn, colour = divmod(index, len(PALETTE))
        linestyle, marker = LINE_STYLES[turn % len(LINE_STYLES)], "." if len(x) <= 15 else ""
        ax.plot(x, y, color=PALETTE[colour], linestyle=linestyle, marker=marker, label=method)
        ax.fill_between(x, y - 2 * error, y + 2 * error, color=PALETTE[colour], alpha=0.15, lw=0)
    ax.axhline(0, color=GREY, linewidth=0.6, zorder=1)
    sizes = np.abs(columns["outlier"])
    if sizes.max() > 20 * (typical := np.quantile(sizes, 0.25)) > 0:
        ax.set_xscale("symlog", linthresh=10 ** np.ceil(np.log10(typical)))
    label_axes(ax, "Outlier", "Influence on pi1")
