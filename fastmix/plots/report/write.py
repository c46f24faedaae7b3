"""The HTML report of any fit."""

from collections.abc import Hashable, Iterator, Mapping
from os import PathLike

from ...base.errors import InputError
from ...base.terminal import without_keys
from ...io import atomic_output
from ...models.tilt.goodness import GoodnessOfFit
from ...results.annotating import Annotating
from ...results.bootstrap import Bootstrap
from ...results.fit import Fit
from ...results.groups import GroupFits
from ...results.location import LocationFit
from ...results.shrinkage import ShrinkageFit
from ...results.shrinkage_groups import ShrinkageFits
from ..canvas import require_matplotlib
from .fit_page import fit_page
from .groups_page import groups_page
from .location_page import location_page
from .page import Html, document, table, tag
from .shrinkage_page import shrinkage_groups_page, shrinkage_page


def write_report(
    fit: Fit | GroupFits | LocationFit | ShrinkageFit | ShrinkageFits,
    path: str | PathLike[str],
    bootstrap: Bootstrap | Mapping[Hashable, Bootstrap] | None = None,
    *,
    title: str | None = None,
    goodness_of_fit: GoodnessOfFit | None = None,
) -> None:
    """Write one self-contained HTML page: the results, the notes, and plots to judge them by.

    Parameters
    ----------
    fit : from `fastmix.fit`, `score`, `shrink` or `fit_location`, with or without `by`.
    path : the page appears there whole or not at all.
    bootstrap : the fit's bootstrap; with `by`, a mapping from group to bootstrap.
    title : what was analysed, such as the input's name.
    goodness_of_fit : the result of that test, for a single tilt fit.

    Examples
    --------
    >>> import fastmix, pathlib, tempfile
    >>> fit = fastmix.fit(fastmix.simulate(10_000).z, null="normal")
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     write_report(fit, path := pathlib.Path(folder, "report.html"), title="Liver")
    ...     "Liver" in path.read_text(encoding="utf-8")
    True
    """
    require_matplotlib()
    if isinstance(fit, GroupFits) and not isinstance(bootstrap, Bootstrap):
        heading = "Non-null share and discoveries, by group"
        body = groups_page(fit, bootstrap or {})
    elif isinstance(fit, ShrinkageFits) and not isinstance(bootstrap, Bootstrap):
        heading, body = "Shrunken effects, by group", shrinkage_groups_page(fit, bootstrap or {})
    elif isinstance(fit, GroupFits | ShrinkageFits) or isinstance(bootstrap, Mapping):
        raise InputError("give one bootstrap for one fit, and a mapping of them for fits by group")
    elif isinstance(fit, Fit):
        heading, body = "Non-null share and discoveries", fit_page(fit, bootstrap, goodness_of_fit)
    elif isinstance(fit, LocationFit):
        heading, body = "Location mixture", location_page(fit, bootstrap)
    elif isinstance(fit, ShrinkageFit):
        heading, body = "Shrunken effects", shrinkage_page(fit, bootstrap)
    else:
        raise InputError(f"there is no report for a {type(fit).__name__}")
    with atomic_output(path) as stream:
        stream.write(document(heading, title and without_keys(title), [*body, *_record(fit)]))


def _record(fit: Annotating) -> Iterator[Html]:
    if outcome := fit.origin.competition:
        yield tag("h2", "Competition")
        yield table((), outcome.facts(), "facts")
    if not (run := fit.run):
        return
    options = [(name, str(value)) for name, value in run["options"].items()]
    seed = [] if run["seed"] is None else [("Seed", str(run["seed"]))]
    yield tag("h2", "How this was made")
    rows = [("Version", run["version"]), ("Inputs", ", ".join(run["inputs"])), *options, *seed]
    yield table((), rows)
