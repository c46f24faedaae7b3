"""`save` and `load`."""

from typing import Any

from ...base.errors import InputError
from ...base.version import VERSION
from ...io.paths.storage import PathLike
from ..covariate_groups import CovariateGroupFits
from ..covariates import CovariateFit
from ..fit import Fit
from ..groups import GroupFits
from .archive import Damage, read_archive, reading, require, write_archive
from .context import read_origin, read_selection, write_origin, write_selection
from .covariates import read_strata, write_strata
from .mixtures import read_mixtures, write_mixtures
from .tables import Writer, read_tables


def save(fit: Any, path: PathLike) -> None:
    out = Writer()
    if isinstance(fit, Fit | GroupFits):
        own = write_mixtures(out, fit)
        if isinstance(fit, CovariateFit | CovariateGroupFits):
            own |= write_strata(out, fit)
    elif fit.selection.raw:
        from .shrinkage import write_shrinkage

        own = write_shrinkage(out, fit)
    else:
        from .locations import write_location

        own = write_location(out, fit)
    try:
        contents, arrays = out.finish()
    except Damage as fault:
        raise InputError(f"this fit cannot be saved: {fault}") from None
    context = {"selection": write_selection(fit.selection), "origin": write_origin(fit.origin)}
    write_archive(path, {"fastmix": VERSION, **context, **own, **contents}, arrays)


def load(path: PathLike) -> Any:
    """Read a fit that `save` or `--save-fit` wrote. No code in the file is ever run.

    Returns
    -------
    A fit of the kind that was saved, with the scores and the summary that were saved

    Examples
    --------
    >>> import fastmix
    >>> fit = fastmix.fit(fastmix.simulate(10_000, rng=0).z, null="normal")
    >>> fit.save("fit.npz")
    >>> fastmix.load("fit.npz").classify([0.1, 6.0])
    array([False,  True])
    """
    name, header, arrays = read_archive(path)
    with reading(name):
        kinds = "mixture", "groups", "location", "shrinkage"
        require(header["kind"] in kinds, "its kind is unknown")
        context = read_selection(header["selection"]), read_origin(header["origin"])
        tables = read_tables(header, arrays)
        if header["kind"] == "shrinkage":
            from .shrinkage import read_shrinkage

            return read_shrinkage(header, tables, *context)
        if header["kind"] != "location":
            plain = read_mixtures(header, tables, *context)
            is_plain = not (plain.selection.covariate or "directional" in header)
            return plain if is_plain else read_strata(header, tables, plain)
        from .locations import read_location

        return read_location(tables, *context)
