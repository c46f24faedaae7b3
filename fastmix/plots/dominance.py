"""The plots of a dominance fit, by name."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ..base.errors import InputError
from ..results.bootstrap import Bootstrap
from ..results.fit import Fit
from .canvas import axes_or_new, choose
from .histogram import draw_histogram
from .lfdr import draw_lfdr
from .qq import draw_qq
from .ratio import draw_ratio

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def plot_fit(
    fit: Fit,
    ax: "Axes | None" = None,
    kind: str = "histogram",
    *,
    bootstrap: Bootstrap | None = None,
) -> "Axes":
    """Draw one view of a fit. The cost does not depend on the number of rows.

    Parameters
    ----------
    fit : from `fastmix.fit` or `fastmix.score`.
    ax : the axes to draw on; by default, those of a new pyplot figure.
    kind : "histogram" (the rows, and the null and non-null components), "ratio" (the curve whose
        infimum is the null share), "qq" (the p-values against the null's) or "lfdr".
    bootstrap : from `fit.bootstrap`; adds its band to the "lfdr" plot.

    Examples
    --------
    >>> import fastmix
    >>> from matplotlib.figure import Figure
    >>> fit = fastmix.fit(fastmix.simulate(10_000).z, null="normal")
    >>> plot_fit(fit, Figure().subplots(), "lfdr").get_ylabel()
    'Chance that a row is null'
    """
    kinds: dict[str, Callable[[Fit, Axes], None]] = {
        "histogram": draw_histogram,
        "ratio": draw_ratio,
        "qq": draw_qq,
        "lfdr": partial(draw_lfdr, bootstrap=bootstrap),
    }
    draw = choose("kind", kind, kinds)
    if bootstrap is not None and kind != "lfdr":
        raise InputError(f"the bootstrap's band belongs to the kind 'lfdr', not {kind!r}")
    ax = axes_or_new(ax)
    draw(fit, ax)
    return ax
