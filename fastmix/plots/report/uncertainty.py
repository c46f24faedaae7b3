"""What a bootstrap adds to any report."""

from collections.abc import Iterator
from functools import partial

from ...results.bootstrap import Bootstrap
from ..bootstrap import describe, plot_bootstrap
from . import page
from .page import Html, tag

MOST_PARAMETERS_DRAWN = 8


def all_notes(notes: tuple[str, ...], bootstrap: Bootstrap | None) -> list[str]:
    if bootstrap is None:
        return list(notes)
    failed = (
        f"{bootstrap.n_failed:,} of {bootstrap.n_resamples:,} resamples could not be refitted, "
        "and the intervals leave them out."
    )
    return [*notes, *bootstrap.notes, *([failed] if bootstrap.n_failed else [])]


def bootstrap_section(bootstrap: Bootstrap | None) -> Iterator[Html]:
    if bootstrap is None:
        return
    yield tag("h2", "Uncertainty")
    level = f"{100 * bootstrap.confidence_level:g}% interval"
    rows = (
        (name, *describe(spread), f"{spread.standard_error:.3g}")
        for name, spread in bootstrap.parameters.items()
    )
    yield page.table(("Parameter", "Estimate", level, "Standard error"), rows)
    if bootstrap.target:
        yield page.aside(
            f"The interval, and the band on the local FDR, are for {bootstrap.target}."
        )
    yield page.aside(
        f"The data were resampled and refitted {bootstrap.n_resamples:,} times. One narrow peak "
        "means a stable estimate; several peaks or a long tail mean that other data could give "
        "quite another. An interval that allows for bias can reach beyond the replicates."
    )
    yield page.figures(
        page.figure(f"How stable is {name}?", partial(plot_bootstrap, bootstrap, parameter=name))
        for name in list(bootstrap.parameters)[:MOST_PARAMETERS_DRAWN]
    )
