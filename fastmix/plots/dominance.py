"""The plots of a dominance fit, by name."""

from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING

from ..base.errors import InputError
from ..results.bootstrap import Bootstrap
from ..results.covariates import CovariateFit
from ..results.fit import Fit
from .canvas import axes_or_new, choose
from .covariates import covariate_kinds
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
    covariate: str | None = None,
) -> "Axes":
    """Draw one view of a fit. The cost does not depend on the number of rows.

    Parameters
    ----------
    fit : from `fastmix.fit` or `fastmix.score`.
    ax : the axes to draw on; by default, those of a new pyplot figure.
    kind : "histogram" (the rows, and the null and non-null components), "ratio" (the curve whose
        infimum is the null share), "qq" (the p-values against the null's) or "lfdr". With a
        covariate or a direction, also "share", "threshold" and "strata" (p-value histograms).
    bootstrap : from `fit.bootstrap`; adds its band to the "lfdr" or the "share" plot.
    covariate : the name of the one to show, or "side"; by default, the first.

    Examples
    --------
    >>> import fastmix
    >>> from matplotlib.figure import Figure
    >>> fit = fastmix.fit(fastmix.simulate(10_000).z, null="normal")
    >>> plot_fit(fit, Figure().subplots(), "lfdr").get_ylabel()
    'Chance that a row is null'
    """
    kinds: dict[str, Callable[[Axes], None]] = {
        "histogram": partial(draw_histogram, fit),
        "ratio": partial(draw_ratio, fit),
        "qq": partial(draw_qq, fit),
        "lfdr": partial(draw_lfdr, fit, bootstrap=bootstrap),
    }
    if isinstance(fit, CovariateFit) and fit.refusal is None:
        kinds |= covariate_kinds(fit, covariate, bootstrap)
    elif covariate is not None:
        raise InputError("this fit has no covariate to plot")
    draw = choose("kind", kind, kinds)
    if bootstrap is not None and kind not in ("lfdr", "share"):
        raise InputError(f"the bootstrap's band belongs to the kind 'lfdr', not {kind!r}")
    ax = axes_or_new(ax)
    draw(ax)
    return ax
