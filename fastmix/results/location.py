"""The result of fitting a symmetric location mixture."""

import textwrap
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any, Literal, get_args

import numpy as np
from numpy.typing import ArrayLike

from ..base.arrays import as_numbers
from ..base.errors import InputError
from ..base.resampling import Seed, check_level
from ..base.workers import Workers
from ..kernels.jit import Floats, read_only
from ..models.location import checks, inference
from ..models.location.component import Component, Deconvolved, deconvolve, inverted_cdf
from ..models.location.curve import Polyline
from ..models.location.estimate import LocationEstimate, LocationProblem
from ..models.location.objective import objective
from ..models.location.posterior import Posterior
from ..models.location.search import MAX_CERTIFIED_K
from ..passes.annotation import Request
from ..passes.origin import Origin
from ..passes.selection import Selection
from ..scoring.memberships import MembershipScorer, membership_columns
from ..scoring.scorer import ScoreColumns, Scorer
from ..tally.bins import Tally
from .annotating import Annotating
from .bootstrap import Bootstrap
from .summary import wrap_note

if TYPE_CHECKING:
    from distributed import Client
    from matplotlib.axes import Axes

CdfMethod = Literal["smooth", "raw", "monotone"]
CDF_METHODS = get_args(CdfMethod)
HEAVY_TAILS = 2.5  # A standard deviation of this many robust scales describes only the tails.


@dataclass(frozen=True, eq=False, repr=False)
class LocationFit(Annotating):
    """A mixture of shifted copies of one symmetric distribution G; see `fastmix.fit_location`.

    Attributes
    ----------
    k, locations, weights : the components, from left to right.
    variance, scale : of G. The scale is its interquartile range over 1.349, so it always exists.
    objective : the asymmetry that is left; see `fastmix.location_objective`.
    certified : whether the search proved that no fit within `searched` has a lower objective.
    searched : in words, the fits that the safeguards allow.
    k_pvalues : under ``k="auto"``, the p-value of each number of components that was tested.
    n, n_missing : how many values were counted, and how many were missing.
    notes : what the data say against the fit.
    """

    tally: Tally
    problem: LocationProblem
    minimum: LocationEstimate
    polished: LocationEstimate | None
    k_pvalues: Mapping[int, float]
    selection: Selection
    origin: Origin

    @property
    def estimate(self) -> LocationEstimate:
        return self.polished or self.minimum

    @property
    def k(self) -> int:
        return len(self.weights)

    @property
    def locations(self) -> Floats:
        return read_only(self.estimate.locations)

    @property
    def weights(self) -> Floats:
        return read_only(self.estimate.weights)

    @property
    def certified(self) -> bool:
        return self.minimum.certified

    @property
    def searched(self) -> str:
        box, clusters = self.problem.box, len(self.minimum.cuts) + 1
        digits = _digits(np.array([box.low, box.high]), box.radius) - 1
        words = f"locations from {box.low:.{digits}g} to {box.high:.{digits}g}"
        if clusters > 1:
            held = "each" if clusters == self.k else "the outer ones beyond or"
            words += f", {held} near a cluster's median"
        if 1 < self.k <= MAX_CERTIFIED_K and not self.problem.literal:
            words += ", with capped weights"
        return words

    @property
    def n(self) -> int:
        return self.tally.n

    @property
    def n_missing(self) -> int:
        return self.tally.missing

    @property
    def resolution(self) -> float:
        """The width over which each rounded value was spread; 0 if they were taken as exact."""
        return self.problem.resolution

    @cached_property
    def objective(self) -> float:
        return objective(Polyline.of(self.tally, self.resolution), self.locations, self.weights)

    @cached_property
    def variance(self) -> float:
        return self.problem.variance(self.estimate)

    @cached_property
    def _deconvolved(self) -> Deconvolved:
        return deconvolve(self.problem.tally, self.estimate)

    @property
    def component(self) -> Component:
        return self._deconvolved.component

    @cached_property
    def memberships(self) -> Posterior:
        return Posterior.of(self._deconvolved)

    @property
    def scale(self) -> float:
        return self.component.scale

    @cached_property
    def notes(self) -> tuple[str, ...]:
        return (
            *checks.model_notes(self.problem, self.minimum, self._deconvolved, self.k_pvalues),
            *checks.identifiability_notes(self.problem, self.estimate),
            *checks.search_notes(self.problem, self.minimum),
            *checks.data_notes(self.problem, self.n),
        )

    def cdf(self, t: ArrayLike, method: CdfMethod | None = None) -> Floats:
        """G at `t`: the distribution function of a component, centred on zero.

        `method` is "smooth" (the integral of `pdf`), or for K = 2 "raw" (by inverting the
        mixture, which need not be monotone) or "monotone" (its isotonic repair). The default is
        "raw" for a `literal` fit with K = 2, and otherwise "smooth".

        Examples
        --------
        >>> import fastmix
        >>> fit = fastmix.fit_location(fastmix.datasets.faithful())
        >>> fit.cdf([5, 10], "raw").round(4)
        array([0.8373, 0.9524])
        """
        if method is None:
            method = "raw" if self.problem.literal and self.k == 2 else "smooth"
        if method not in CDF_METHODS:
            raise InputError(f"method must be one of {', '.join(CDF_METHODS)}, not {method!r}")
        t = _as_points(t)
        if method == "smooth":
            return self.component.cdf(t)
        return inverted_cdf(self.problem.curve, self.estimate, t, method == "monotone")

    def pdf(self, t: ArrayLike) -> Floats:
        """The density of G at `t`, centred on zero, for any K and any weights."""
        return self.component.pdf(_as_points(t))

    def mixture_pdf(self, x: ArrayLike) -> Floats:
        """The fitted density of the data at `x`."""
        return self.pdf(_as_points(x)[..., None] - self.locations) @ self.weights

    def posterior(self, x: ArrayLike) -> Floats:
        """The probability that each value comes from each component, along a last axis of K.

        Examples
        --------
        >>> import fastmix
        >>> fit = fastmix.fit_location(fastmix.datasets.faithful())
        >>> fit.posterior([45, 90, float("nan")]).round(2)
        array([[ 1.,  0.],
               [ 0.,  1.],
               [nan, nan]])
        """
        x = _as_points(x)
        members = self.memberships(x.ravel())
        return members.T.reshape(*x.shape, self.k)

    @property
    def score_columns(self) -> ScoreColumns:
        return membership_columns(self.k)

    def scorer(self, request: Request, options: Mapping[str, Any]) -> Scorer:
        if unused := options.keys() & {"se", "df", "control_where", "threshold"}:
            raise InputError(f"a location fit takes no {min(unused)}")
        return MembershipScorer(self.memberships)

    def bootstrap(
        self,
        n_resamples: int = 1000,
        confidence_level: float = 0.95,
        rng: Seed = None,
        threads: int | None = None,
        client: "Client | None" = None,
    ) -> Bootstrap:
        """Resample the data, and search the whole range again each time.

        The parameters are "location1", ..., "weight1", ... and "variance".

        Examples
        --------
        >>> import fastmix
        >>> fit = fastmix.fit_location(fastmix.datasets.faithful())
        >>> round(fit.bootstrap(200, rng=0)["weight1"].standard_error, 2)
        0.03
        """
        check_level(confidence_level)
        workers, polished = Workers.of(threads, client), self.polished is not None
        fitted = self.problem, self.estimate, polished
        resampled = inference.bootstrap(*fitted, n_resamples, rng, workers)
        return Bootstrap.of_percentiles(*resampled, confidence_level)

    def plot(self, ax: "Axes | None" = None, kind: str = "histogram") -> "Axes":
        """Draw the "histogram" with the components, or G's "cdf" or "pdf"; return the axes."""
        from ..plots import plot_location

        return plot_location(self, ax, kind)

    def to_dict(self) -> dict[str, Any]:
        return {
            "k": self.k,
            "locations": self.locations.tolist(),
            "weights": self.weights.tolist(),
            "variance": self.variance,
            "scale": self.scale,
            "objective": self.objective,
            "certified": self.certified,
            "searched": self.searched,
            "polished": self.polished is not None,
            "resolution": self.resolution,
            "k_pvalues": {str(k): pvalue for k, pvalue in self.k_pvalues.items()},
            "n": self.n,
            "n_missing": self.n_missing,
            "notes": list(self.notes),
            **self.origin.to_dict(),
        }

    def __repr__(self) -> str:
        lines = describe_components(self, self.scale)
        if self.resolution:
            lines.append(("Rounding", f"each value was spread over {self.resolution:.6g}"))
        scale = f"robust scale {self.scale:.4g}"
        if self.variance < 0:
            scale += "; use that, as the variance is lost in noise"
        elif np.sqrt(self.variance) > HEAVY_TAILS * self.scale:
            scale += "; use that, as heavy tails or outliers dominate the variance"
        lines.append(("Variance", f"{self.variance:.4g} ({scale})"))
        polished = "" if self.polished is None else ", after the polish that followed the search"
        lines.append(("Objective", f"{self.objective:.6g}{polished}"))
        search = ("certified" if self.certified else "not certified") + f" for {self.searched}"
        if self.minimum.at_medians:
            search = "the clusters' medians, as symmetry alone does not place the locations"
        lines.append(("Search", f"\n{'':13}".join(textwrap.wrap(search, 87))))
        if self.k_pvalues:
            tests = (f"p = {pvalue:.3g} for k={k}" for k, pvalue in self.k_pvalues.items())
            peaks = self.problem.n_peaks
            shown = f"{peaks} clear peak{'s' * (peaks > 1)}"
            lines.append(("Choice of k", f"{shown}; {', '.join(tests)}"))
        return "\n".join([*self.origin.lines(12), *align(lines), *map(wrap_note, self.notes)])


def _as_points(values: ArrayLike) -> Floats:
    return as_numbers(values, "the points").astype(np.float64)


def _digits(values: Floats, scale: float) -> int:
    return int(np.clip(5 + np.log10(np.abs(values).max() / scale + 1), 5, 16))


def describe_components(fit: Any, scale: float) -> list[tuple[str, str]]:
    """Label the row counts and each component, with digits enough for locations far from zero."""
    rows = f"{fit.n:,}" + (f" (not counted: {fit.n_missing:,} missing)" if fit.n_missing else "")
    digits = _digits(fit.locations, scale)
    components = [
        (f"Component {a + 1}", f"location {location:.{digits}g}, weight {weight:.4f}")
        for a, (location, weight) in enumerate(zip(fit.locations, fit.weights, strict=True))
    ]
    return [("Values", rows), *components]


def align(lines: list[tuple[str, str]]) -> list[str]:
    return [f"{label:<12} {value}" for label, value in lines]
