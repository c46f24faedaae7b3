"""The result of `fastmix.shrink`."""

from collections.abc import Mapping
from contextlib import AbstractContextManager, nullcontext
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa
from numpy.typing import ArrayLike, NDArray

from ..base.arrays import as_numbers
from ..base.errors import InputError
from ..base.observations import beside
from ..base.resampling import Band, Seed, check_level, replicate
from ..base.workers import Workers
from ..io.columns import from_numpy, from_strings
from ..kernels.jit import Floats
from ..models.shrinkage import checks, inference
from ..models.shrinkage.estimate import estimate_prior
from ..models.shrinkage.prior import Prior
from ..passes.counting import SMALLEST_SHARE
from ..passes.origin import Origin
from ..passes.selection import Selection
from ..scoring.scorer import ScoreColumns, Scorer
from ..scoring.shrinkage import (
    NAMES,
    SHRINKAGE_COLUMNS,
    Posteriors,
    Ranking,
    ShrinkageScorer,
    ShrunkenEffects,
)
from ..tally.effects import EffectTally
from .annotating import Annotating, Wanted
from .bootstrap import Bootstrap
from .shrinkage_summary import LEVELS, describe_shrinkage

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.axes import Axes

_HEAVY = ("_posteriors", "_ranking", "row_scorer")


class SignCalls(NamedTuple):
    """About how many of the fitted rows have an s-value within `level`, and their signs."""

    level: float
    negative: int
    positive: int

    @property
    def count(self) -> int:  # type: ignore[override]
        return self.negative + self.positive


@dataclass(frozen=True, eq=False, repr=False)
class ShrinkageBootstrap(Bootstrap):
    """`prior_band` has pointwise limits of the prior's distribution function."""

    prior_band: Band | None = None


@dataclass(frozen=True, eq=False, repr=False)
class ShrinkageFit(Annotating):
    """The distribution of the true effects, and the scores that follow; see `fastmix.shrink`.

    Attributes
    ----------
    pi0, pi1 : the shares of the effects that are zero and that are not. Effects too small to be
        told from zero count as zero.
    effect_rms : the root mean square of the true effects, zeros included.
    alpha : how they grow with their standard errors, as se**alpha; None if there are none.
    n : how many rows were fitted.
    n_missing, n_unusable, n_excluded : how many had no finite effect; had one, but no positive,
        finite se or df; and were filtered out.
    df : the degrees of freedom, if one number was given for all the rows.
    notes : what the data say against the fit.
    """

    tally: EffectTally
    prior: Prior
    df: float | None
    n_excluded: int
    notes: tuple[str, ...]
    selection: Selection
    origin: Origin

    @classmethod
    def of(
        cls,
        tally: EffectTally,
        df: float | None,
        n_excluded: int,
        selection: Selection,
        origin: Origin,
    ) -> "ShrinkageFit":
        checks.check_effects(tally)
        prior = estimate_prior(tally)
        notes = tuple(checks.notes(tally, prior))
        return cls(tally, prior, df, n_excluded, notes, selection, origin)

    @property
    def n(self) -> int:
        return self.tally.n

    @property
    def n_missing(self) -> int:
        return self.tally.missing

    @property
    def n_unusable(self) -> int:
        return self.tally.unusable

    @cached_property
    def _parameters(self) -> dict[str, float]:
        return inference.parameters(self.prior, self.tally.cells)

    @property
    def pi0(self) -> float:
        return self._parameters["pi0"]

    @property
    def pi1(self) -> float:
        return self._parameters["pi1"]

    @property
    def effect_rms(self) -> float:
        return self._parameters["effect_rms"]

    @property
    def alpha(self) -> float | None:
        if not (families := self.prior.families):
            return None
        weights = [family.weights.sum() for family in families]
        return float(np.average([family.alpha for family in families], weights=weights))

    def pi0_at(self, se: ArrayLike) -> Floats:
        """The null share among rows with these standard errors."""
        errors = as_numbers(se, "se").astype(np.float64)
        return np.where(errors > 0, self.prior.pi0(np.where(errors > 0, errors, 1)), np.nan)

    def cdf(self, x: ArrayLike) -> Floats:
        """The share of the true effects that are at most `x`. It steps up at zero.

        Examples
        --------
        >>> import fastmix
        >>> prior = fastmix.shrink(fastmix.simulate(100_000, pi1=0.2, rng=0).z, se=1)
        >>> prior.cdf([-1e-9, 0]).round(1)
        array([0.1, 0.9])
        """
        points = as_numbers(x, "the points").astype(np.float64)
        return inference.effect_cdf(self.prior, self.tally.cells, points)

    def pdf(self, x: ArrayLike) -> Floats:
        """The density of the effects that are not zero. Its area is their share."""
        points = as_numbers(x, "the points").astype(np.float64)
        return self.prior.effects(self.tally.cells.representative_se).pdf(points)

    @cached_property
    def _posteriors(self) -> Posteriors:
        return Posteriors.of(self.prior, self.tally)

    @cached_property
    def _ranking(self) -> Ranking:
        return Ranking.of(self._posteriors, self.tally)

    @cached_property
    def row_scorer(self) -> ShrinkageScorer:
        return ShrinkageScorer(self._posteriors, self._ranking.ratios(), self.df)

    def __getstate__(self) -> dict[str, Any]:
        return {name: value for name, value in vars(self).items() if name not in _HEAVY}

    def discoveries(self, level: float = 0.05) -> SignCalls:
        """The fitted rows whose s-value is within `level`, counted from the tally."""
        if not 0 < level < 1:
            raise InputError(f"the level must be between 0 and 1, not {level}")
        return SignCalls(level, *self._ranking.calls(level))

    def score(
        self,
        effects: ArrayLike,
        *,
        se: ArrayLike,
        df: ArrayLike | None = None,
        threads: int | None = None,
    ) -> ShrunkenEffects:
        """The `posterior_mean`, `posterior_sd`, `lfsr`, `svalue` and `lfdr` of each effect.

        The effects need not be the fitted ones, and may have any shape. `df` is needed if the fit
        had degrees of freedom by row.

        Examples
        --------
        >>> import fastmix
        >>> prior = fastmix.shrink(fastmix.simulate(10_000, rng=0).z, se=1)
        >>> prior.score([0.5, 5.0, 5.0], se=[1, 1, 0]).lfsr.round(1)
        array([ 1.,  0., nan])
        """
        values, columns = effect_columns(self, effects, se, df)
        scores, scorer = np.empty((len(NAMES), values.size)), self.row_scorer

        def fill(start: int) -> None:
            rows = slice(start, start + SMALLEST_SHARE)
            scorer.fill(scores[:, rows], *(x[rows] for x in (values.reshape(-1), *columns)))

        values = np.ascontiguousarray(values).reshape(values.shape)
        list(Workers.of(threads).map(fill, range(0, values.size, SMALLEST_SHARE)))
        return ShrunkenEffects(zip(NAMES, (x.reshape(values.shape) for x in scores), strict=True))

    @property
    def score_columns(self) -> ScoreColumns:
        return SHRINKAGE_COLUMNS

    def scorer(self, wanted: Wanted) -> AbstractContextManager[Scorer]:
        refuse_unused(wanted.options)
        return nullcontext(self.row_scorer)

    def bootstrap(
        self,
        n_resamples: int = 200,
        *,
        confidence_level: float = 0.95,
        rng: Seed = None,
        threads: int | None = None,
        client: "Client | None" = None,
    ) -> ShrinkageBootstrap:
        """Resample the rows, and choose and fit the prior again each time.

        The parameters are "pi1", "pi0" and "effect_rms", and `prior_band` is a band around `cdf`.

        Examples
        --------
        >>> import fastmix
        >>> prior = fastmix.shrink(fastmix.simulate(10_000, pi1=0.2, rng=0).z, se=1)
        >>> low, high = prior.bootstrap(50, rng=0).confidence_interval
        >>> 0.15 < low < prior.pi1 < high < 0.3
        True
        """
        check_level(confidence_level)
        points = inference.band_points(self.prior, self.tally.cells)
        resampler = inference.resampler(self.tally, points)
        drawn = replicate(resampler, n_resamples, rng, Workers.of(threads, client))
        plain = Bootstrap.of_percentiles(
            self._parameters, drawn, [inference.NOTE], confidence_level
        )
        band = Band.of(points, drawn.curves, confidence_level)
        return ShrinkageBootstrap(**vars(plain), prior_band=band)

    def plot(
        self, ax: "Axes | None" = None, kind: str = "prior", bootstrap: Bootstrap | None = None
    ) -> "Axes":
        """Draw the "prior", its "cdf", the "shrinkage", the "histogram" or the null "share"."""
        from ..plots import plot_shrinkage

        return plot_shrinkage(self, ax, kind, bootstrap)

    @property
    def summary(self) -> pa.Table:
        """An Arrow table of one row, like that of fits by group."""
        return pa.table(summary_columns([self.summary_row()]))

    def summary_row(self) -> dict[str, Any]:
        found = self.discoveries()
        row = {name: getattr(self, name, None) for name in _SUMMARY}
        counts = {
            "discoveries": found.count,
            "negative": found.negative,
            "positive": found.positive,
        }
        return row | counts | {"notes": " ".join(self.notes) or None}

    def to_dict(self) -> dict[str, Any]:
        se = self.tally.cells.se_quantiles(np.array([0.1, 0.5, 0.9]))
        by_se = zip(se.tolist(), self.pi0_at(se).tolist(), strict=True)
        counts = "n", "n_missing", "n_unusable", "n_excluded"
        return {
            **{name: getattr(self, name) for name in counts},
            **self._parameters,
            "alpha": self.alpha,
            "pi0_by_se": [{"se": at, "pi0": pi0} for at, pi0 in by_se],
            "df": self.df or (self.selection.df and "by row"),
            "discoveries": [
                {"count": found.count, **found._asdict()} for found in map(self.discoveries, LEVELS)
            ],
            "notes": list(self.notes),
            **self.origin.to_dict(),
        }

    def __repr__(self) -> str:
        return "\n".join([*self.origin.lines(17), describe_shrinkage(self.to_dict())])


_SUMMARY = {
    **dict.fromkeys(("n", "n_missing", "n_unusable"), pa.int64()),
    **dict.fromkeys(("pi1", "effect_rms", "alpha"), pa.float64()),
    **dict.fromkeys(("discoveries", "negative", "positive"), pa.int64()),
}


def summary_columns(rows: list[dict[str, Any]]) -> dict[str, pa.Array]:
    numbers = {name: np.array([row.get(name) for row in rows], float) for name in _SUMMARY}
    texts = {name: from_strings([row.get(name) for row in rows]) for name in ("notes", "error")}
    return {name: from_numpy(x, _SUMMARY[name]) for name, x in numbers.items()} | texts


def refuse_unused(options: Mapping[str, Any]) -> None:
    if unused := options.keys() & {"control_where", "threshold"}:
        raise InputError(f"shrinkage takes no {min(unused)}")


def effect_columns(
    fit: ShrinkageFit, effects: Any, se: Any, df: Any
) -> tuple[NDArray[Any], list[Floats]]:
    """New effects, and their se and any df as vectors, if they are of the fitted kind."""
    if len(getattr(effects, "columns", ())) > 1:
        raise InputError("score takes the column of effects, not a whole table: use annotate")
    if se is None:
        raise InputError("give se, the effects' standard errors")
    if df is None and fit.selection.df:
        raise InputError("the fit had degrees of freedom by row, so give df")
    if df is not None and not (fit.selection.df or fit.df):
        raise InputError("give df only if the fit had degrees of freedom")
    values = as_numbers(effects, "the effects")
    columns = beside(values, se, "se"), beside(values, df, "df")
    return values, [column for column in columns if column is not None]
