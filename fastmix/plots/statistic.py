"""How the plots of a dominance fit show its statistic: the scale, the name and the range."""

import numpy as np
from scipy import special

from ..base.resampling import Interval
from ..kernels.jit import Floats
from ..models.problem import Problem
from ..nulls.known import ChiSquare, FisherF, Folded, NegLog10P, PValue
from ..results.fit import Fit
from .bars import span, window
from .canvas import column_name

NEGLOG10_P = "\N{MINUS SIGN}log\N{SUBSCRIPT ONE}\N{SUBSCRIPT ZERO} p"
CEILING = 1000.0  # Of -log10 p. Rows above it are drawn as arrowheads.
FDR = 0.05


def n_discoveries(fit: Fit) -> int:
    return 0 if fit.refusal else fit.discoveries(FDR).count


def shown_as_pvalues(problem: Problem) -> bool:
    """On their own scale, these statistics hide the signal in a long thin tail."""
    skewed = isinstance(problem.null, PValue | NegLog10P | ChiSquare | FisherF)
    return skewed and problem.alternative == problem.null.default_alternative


def is_filtered(fit: Fit) -> bool:
    return fit.problem.test.n > fit.n


def statistic_label(fit: Fit, pvalue: str | None = None) -> str:
    """Name the statistic after its columns. `pvalue` names the scale, if its p-value is shown."""
    name, se = column_name(fit.selection.column), column_name(fit.selection.se)
    if name and se:
        name = f"{name} / {se}"
    if pvalue:
        return f"{pvalue} ({name})" if name else pvalue
    if fit.selection.df:
        name = f"z-score of {name}" if name else "z-score"
    if isinstance(fit.problem.null, Folded):
        return f"|{name}|" if name else "Absolute statistic"
    return name or "Statistic"


def statistic_window(fit: Fit) -> Interval:
    """The range of the data and, unless it was filtered out, the middle of the null."""
    low, high = fit.problem.null.from_z(np.array([-1.5, 1.5]))
    return span(window(fit.tally)) if is_filtered(fit) else span(window(fit.tally), (low, high))


def neglog10_pvalue(problem: Problem, x: Floats, pvalues: Floats) -> Floats:
    """-log10 of the p-values of `x`. Where they underflow, the normal score may still tell."""
    tiny = pvalues < 1e-300
    log_p = np.log(np.where(tiny, 1, pvalues))
    sides = 2 if problem.alternative == "two-sided" else 1
    log_p[tiny] = np.log(sides) + special.log_ndtr(-np.abs(problem.null.z(x[tiny])))
    return -log_p / np.log(10)
