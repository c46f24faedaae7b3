"""The report of a location mixture."""

from collections.abc import Iterator
from functools import partial

from ...results.bootstrap import Bootstrap
from ...results.location import LocationFit
from ..canvas import number, percent
from ..location import plot_location
from . import page
from .page import Html, tag
from .uncertainty import all_notes, bootstrap_section

FIGURES = {
    "histogram": (
        "Does the mixture fit?",
        "The grey curve, the sum of the components, should follow the bars. If it misses a peak, "
        "try more components; if it misses a long tail on one side, they are not symmetric.",
    ),
    "pdf": (
        "What shape do the components have?",
        "All components share this symmetric shape, G. It need not be normal, but a second pair "
        "of humps suggests a missing component, or a split that is not real.",
    ),
    "cdf": (
        "Is that shape well determined?",
        "With two components, G can also be found by inverting the mixture. The curves should "
        "agree. Wide swings mean that the weights are nearly equal, or that the model is wrong.",
    ),
}


def location_page(fit: LocationFit, bootstrap: Bootstrap | None) -> Iterator[Html]:
    components = zip(fit.locations, map(percent, fit.weights), strict=True)
    yield page.cards(
        *(
            (f"Component {a + 1}", f"at {number(location, fit.scale)}", f"{weight} of the values")
            for a, (location, weight) in enumerate(components)
        )
    )
    yield page.notes_box(all_notes(fit.notes, bootstrap))
    yield tag("h2", "Checks")
    yield page.figures(
        page.figure(title, partial(plot_location, fit, kind=kind), advice)
        for kind, (title, advice) in FIGURES.items()
        if kind != "cdf" or fit.k == 2
    )
    yield from bootstrap_section(bootstrap)
    yield tag("h2", "Summary")
    yield page.table((), _facts(fit), "facts")


def _facts(fit: LocationFit) -> Iterator[tuple[str, str, str]]:
    yield "Values counted", f"{fit.n:,}", ""
    if fit.n_missing:
        yield "Missing values", f"{fit.n_missing:,}", "Not counted."
    yield "Variance", f"{fit.variance:.4g}", "Of one component; unreliable with heavy tails."
    yield "Scale", f"{fit.scale:.4g}", "Like a standard deviation, but from the quartiles."
    yield "Objective", f"{fit.objective:.6g}", "The asymmetry that the fit leaves unexplained."
    if fit.minimum.at_medians:
        yield "Search", "cluster medians", "Symmetry alone does not place these locations."
    elif fit.certified:
        yield "Search", "certified", f"Nothing fits better among {fit.searched}."
    else:
        yield "Search", "not certified", "Other locations may fit better."
    if fit.polished is not None:
        yield "Polished", "yes", "The search's result was then refined by a smoothed likelihood."
    if fit.resolution:
        yield "Rounding step", f"{fit.resolution:.4g}", "Each value was spread over this width."
    for k, pvalue in fit.k_pvalues.items():
        yield f"Test of k = {k}", f"p = {pvalue:.3g}", "A small p means that more are needed."
