"""What a fit was read from, and how: the header's `selection` and `origin`."""

from collections.abc import Mapping
from typing import Any

from ...base.observations import ANY_VALUE
from ...io import Filter
from ...passes.losers import COUNTS, Outcome
from ...passes.origin import Origin
from ...passes.selection import Selection
from .archive import require

_NAMES = ("column", "se", "df", "counts")
_FILTERS = ("where", "control_where")
_LABELS = ("by", "block")
_OPERATORS = ("=", "!=", "<", "<=", ">", ">=", "~", "!~")
_RANGES = {"any": ANY_VALUE, "not negative": (0.0, ANY_VALUE[1]), "0 to 1": (0.0, 1.0)}


def _text(value: Any) -> str:
    require(isinstance(value, str), "a name is not text")
    return value


def _name(value: Any) -> str | None:
    return None if value is None else _text(value)


def write_selection(selection: Selection) -> dict[str, Any]:
    saved = {name: getattr(selection, name) for name in (*_NAMES, *_LABELS, "encoding")}
    for name in _FILTERS:
        saved[name] = [[f.column, f.operator, f.value] for f in getattr(selection, name)]
    if selection.several:
        saved["columns"] = selection.several
    saved |= {"covariates": selection.covariate, "raw": selection.raw}
    saved |= {"compete": selection.compete, "lowest_wins": selection.lowest_wins}
    [saved["range"]] = (name for name, ends in _RANGES.items() if ends == selection.valid_range)
    return saved


def read_selection(saved: Mapping[str, Any]) -> Selection:
    found: dict[str, Any] = {name: _name(saved[name]) for name in _NAMES}
    for name in _LABELS:
        found[name] = tuple(map(_name, saved[name]))
    for name in _FILTERS:
        found[name] = tuple(Filter(*map(_text, parts)) for parts in saved[name])
        require(all(f.operator in _OPERATORS for f in found[name]), "a filter is unknown")
    found["several"] = tuple(map(_text, saved.get("columns", ())))
    found["covariate"] = tuple(map(_text, saved.get("covariates", ())))
    found["raw"] = bool(saved.get("raw"))
    found["compete"] = tuple(map(_name, saved.get("compete", ())))
    found["lowest_wins"] = bool(saved.get("lowest_wins"))
    encoding = _text(saved["encoding"])
    return Selection(**found, encoding=encoding, valid_range=_RANGES[saved["range"]])


def write_origin(origin: Origin) -> dict[str, Any]:
    return {
        "column": origin.column,
        "sheet": origin.sheet,
        "skipped_lines": dict(origin.skipped_lines),
        "controls": origin.controls and write_origin(origin.controls),
        "run": dict(origin.run),
        "competition": origin.competition and origin.competition.to_dict(),
        "usual_covariate": origin.usual_covariate,
    }


def read_origin(saved: Mapping[str, Any]) -> Origin:
    skipped = {kind: int(count) for kind, count in dict(saved["skipped_lines"]).items()}
    controls = None if saved["controls"] is None else read_origin(saved["controls"])
    if run := dict(saved["run"]):
        texts = [run["version"], *run["inputs"]]
        is_whole = isinstance(run["options"], dict) and "seed" in run
        require(is_whole and all(map(_text, texts)), "the record of the run is incomplete")
    outcome = None
    if held := saved.get("competition"):
        counts: dict[str, Any] = {name: int(held[name]) for name in COUNTS}
        outcome = Outcome(tuple(map(_text, held["key"])), **counts)
    column, sheet, usual = map(
        _name, (saved["column"], saved["sheet"], saved.get("usual_covariate"))
    )
    return Origin(column, sheet, skipped, controls, run, outcome, usual)
