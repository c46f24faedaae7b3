"""A known null's p-values by pieces of polynomials, many times quicker than by its own function."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from ..kernels.jit import Floats
from ..kernels.plain import DEGREE, polynomials
from ..nulls import Alternative, Null
from ..nulls.known import Normal, PValue, StudentT

SCORES = np.arange(-8 * 16, 8 * 16 + 1) / 16  # The knots, as normal scores.
TOLERANCE = 1e-11  # A piece with a larger relative error is not used.


@dataclass(frozen=True, eq=False)
class Pieces:
    null: Null
    alternative: Alternative
    is_even: bool  # Then x and -x must tie exactly.
    knots: Floats
    terms: Floats  # NaN where the null's own function is needed.

    def __call__(self, x: Floats) -> Floats:
        """The p-values of values that are mostly in order, and not NaN."""
        if isinstance(self.null, PValue):
            return self.null.pvalue(x, self.alternative)
        out = np.empty(len(x))
        polynomials(x, self.is_even, self.knots, self.terms, out)
        rest = np.flatnonzero(np.isnan(out))
        out[rest] = self.null.pvalue(x[rest], self.alternative)
        return out


@lru_cache(maxsize=4)
def pieces(null: Null, alternative: Alternative) -> Pieces:
    """Interpolate at Chebyshev's nodes, and check at his extrema, where the error is greatest."""
    is_even = alternative == "two-sided" and isinstance(null, Normal | StudentT)
    knots = null.from_z(SCORES[SCORES >= 0] if is_even else SCORES)
    knots = np.unique(knots[np.abs(knots) < 1e30])
    points = (1 - np.cos(np.linspace(0, np.pi, 2 * DEGREE + 3))) / 2
    widths, powers = np.diff(knots)[:, None], np.arange(DEGREE + 1)
    x = knots[:-1, None] + widths * points
    exact = null.pvalue(x.ravel(), alternative).reshape(x.shape)
    with np.errstate(all="ignore"):
        terms = np.linalg.solve(points[1::2, None] ** powers, exact[:, 1::2].T).T / widths**powers
        fitted = (terms[:, None] * (x - knots[:-1, None])[..., None] ** powers).sum(axis=2)
        terms[~(np.abs(fitted / exact - 1).max(axis=1) < TOLERANCE)] = np.nan
    terms = np.ascontiguousarray(np.pad(terms, ((1, 1), (0, 0)), constant_values=np.nan))
    return Pieces(null, alternative, is_even, np.concatenate([[-np.inf], knots, [np.inf]]), terms)
