"""The objective of a location mixture: how far from symmetric the re-convolved data are."""

import numpy as np
from numpy.typing import ArrayLike

from ...base.arrays import as_floats
from ...base.errors import InputError
from ...kernels import polyline
from ...kernels.jit import Floats
from .curve import Polyline
from .sample import LARGEST_VALUE, sorted_sample


def location_objective(
    data: ArrayLike, locations: ArrayLike, weights: ArrayLike, *, counts: ArrayLike | None = None
) -> float:
    """Return E|W + W'| - E|W - W'|, where W is a data value less a random location.

    This is the sum over all n^2 pairs that `fit_location` minimises, and equals the integral of
    the squared difference between the c.d.f.s of W and -W. It is exact, and takes O(n K^2) on
    sorted data. No terms cancel, so an offset or an outlier costs no accuracy.

    Parameters
    ----------
    data : array_like
        Finite numbers. Missing values are skipped.
    locations, weights : array_like
        One of each for every component. The weights add up to 1.
    counts : array_like, optional
        How often each value occurs.

    Examples
    --------
    >>> location_objective([0, 0, 0, 5], [0, 5], [0.75, 0.25])
    0.0
    >>> location_objective([0, 0, 0, 5], [0], [1])
    0.625
    """
    locations, weights = as_floats(locations, "locations"), as_floats(weights, "weights")
    check_components(locations, weights)
    values, counts = sorted_sample(data, counts)
    curve = Polyline.of_points(values.copy(), np.ones(len(values)) if counts is None else counts)
    return objective(curve, locations, weights)


def check_components(locations: Floats, weights: Floats) -> None:
    if len(locations) != len(weights):
        raise InputError(f"there are {len(locations)} locations but {len(weights)} weights")
    if not (np.abs(locations) <= LARGEST_VALUE).all():
        raise InputError(f"locations must be finite, not {locations[np.abs(locations).argmax()]}")
    if not ((weights >= 0).all() and abs(weights.sum() - 1) <= 1e-5):
        raise InputError(f"weights must be from 0 up and add up to 1, not {weights.tolist()}")


def objective(curve: Polyline, locations: Floats, weights: Floats, reach: float = np.inf) -> float:
    return polyline.asymmetry(*curve.tables, locations.copy(), weights.copy(), reach)
