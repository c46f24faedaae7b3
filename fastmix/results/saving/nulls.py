"""Null distributions, as rows of the table `nulls`."""

import json
import math
from numbers import Integral, Real
from typing import Any, get_args

from ...base.errors import InputError
from ...nulls import Alternative, Control, Null, known, parse_null
from ...nulls.control import Decoys
from ...nulls.empirical import GRID, Empirical
from ...nulls.truncated import Truncated
from .archive import require
from .samples import Samples, write_sample
from .tables import NOTHING, Rows, Writer

# Each family's class, and the attributes that are its parameters, in the file's order.
_PLAIN: dict[str, tuple[Any, tuple[str, ...]]] = {
    "normal": (known.Normal, ()),
    "t by row": (known.NormalScoreOfT, ()),
    "t": (known.StudentT, ("df",)),
    "chi2": (known.ChiSquare, ("df",)),
    "f": (known.FisherF, ("df1", "df2")),
    "pvalue": (known.PValue, ()),
    "neglog10p": (known.NegLog10P, ()),
}
_FAMILY = {kind: family for family, (kind, _) in _PLAIN.items()}
_EMPIRICAL = ("mean", "median_of_data", "sd", "scale", "df", "spread_of_data", "reach")
_BLANK = {"parameters": NOTHING, "grid": NOTHING, "detail": None, "controls": None, "base": None}


def write_null(out: Writer, null: Null) -> int:
    """Groups that share a null, or a sample of controls, share its row."""
    key = null.tally if isinstance(null, Control) else null
    return out.once(key, lambda: out.add("nulls", **_BLANK | _describe(out, null)))


def _describe(out: Writer, null: Null) -> dict[str, Any]:
    if family := _FAMILY.get(type(null)):
        return {"family": family, "parameters": [getattr(null, n) for n in _PLAIN[family][1]]}
    if isinstance(null, Decoys):
        sample = write_sample(out, null.tally)
        return {"family": "decoys", "controls": sample, "parameters": [float(null.has_winner)]}
    if isinstance(null, Control):
        return {"family": "controls", "controls": write_sample(out, null.tally)}
    if isinstance(null, Empirical):
        parameters = [getattr(null, name) for name in _EMPIRICAL]
        grid = NOTHING if null.grid is GRID else null.grid
        return {"family": "empirical", "parameters": parameters, "grid": grid}
    if isinstance(null, known.Folded):
        return {"family": "absolute", "base": write_null(out, null.signed)}
    if isinstance(null, Truncated):
        cut = {"parameters": [null.top], "detail": null.alternative}
        return {"family": "truncated", "base": write_null(out, null.whole), **cut}
    if isinstance(null, known.Frozen):
        return {"family": "scipy", "detail": _describe_frozen(null.distribution)}
    raise InputError(f"a fit with the null {null} cannot be saved")


def _scipy_family(name: Any) -> Any:
    """SciPy's own distribution of that name, and never another of its functions; or None."""
    from scipy import stats

    family = vars(stats).get(name)
    return family if isinstance(family, stats.rv_continuous | stats.rv_discrete) else None


def _describe_frozen(frozen: Any) -> str:
    name = getattr(frozen.dist, "name", None)
    family = _scipy_family(name)
    is_scipys = type(family) is type(frozen.dist)
    if not is_scipys or family(*frozen.args, **frozen.kwds).support() != frozen.support():
        raise InputError(
            "a fit with a custom distribution cannot be saved, as a file holds no code; "
            "use one of scipy.stats, or fit its p-values"
        )

    def plain(value: Any) -> int | float | str:
        if not isinstance(value, Real):
            raise InputError(f"a fit cannot be saved unless each argument of {name} is one number")
        if isinstance(value, Integral):
            return int(value)
        return float(value) if math.isfinite(value) else str(float(value))

    keywords = {key: plain(value) for key, value in frozen.kwds.items()}
    return json.dumps({"name": name, "args": list(map(plain, frozen.args)), "keywords": keywords})


def _read_frozen(detail: str) -> Null:
    saved = json.loads(detail)
    if (family := _scipy_family(saved["name"])) is None:
        raise InputError(f"this SciPy has no distribution {saved['name']!r}")

    def number(value: Any) -> int | float:
        return value if type(value) is int else float(value)

    keywords = {key: number(value) for key, value in dict(saved["keywords"]).items()}
    return parse_null(family(*map(number, saved["args"]), **keywords))


def read_side(side: Any) -> Alternative:
    require(side in get_args(Alternative), "an alternative is unknown")
    return side


def read_nulls(tables: Rows, samples: Samples) -> list[Null]:
    nulls: list[Null] = []
    for row in tables["nulls"]:
        nulls.append(_read_null(row, nulls, samples))
    return nulls


def _read_null(row: Any, earlier: list[Null], samples: Samples) -> Null:
    parameters = row.parameters.tolist()
    if row.family in _PLAIN:
        kind, names = _PLAIN[row.family]
        require(min(parameters, default=1) > 0, "a null's degrees of freedom are not positive")
        return kind(**dict(zip(names, parameters, strict=True)))
    if row.family == "controls":
        return Control(samples.take(row.controls))
    if row.family == "decoys":
        require(parameters in ([0], [1]), "the decoys are out of range")
        return Decoys(samples.take(row.controls), has_winner=parameters == [1])
    if row.family == "empirical":
        named = dict(zip(_EMPIRICAL, parameters, strict=True))
        is_valid = min(parameters[2:]) > 0 and named["df"] >= 1 and len(row.grid) != 1
        require(is_valid, "the empirical null is out of range")
        return Empirical(**named, grid=row.grid if len(row.grid) else GRID)
    if row.family == "scipy":
        return _read_frozen(row.detail)
    require(row.family in ("absolute", "truncated"), "a null's family is unknown")
    base = earlier[row.base]
    if row.family == "absolute":
        require(isinstance(base, known.Normal | known.StudentT), "an absolute null is not signed")
        return known.Folded(base)
    (top,) = parameters
    require(0 < top <= 1 and not isinstance(base, Truncated), "a null's cut is out of range")
    return Truncated(base, read_side(row.detail), top)
