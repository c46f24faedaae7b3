"""A fitted prior, in words."""

from collections.abc import Iterator, Mapping
from typing import Any

from .summary import wrap_note

LEVELS = (0.01, 0.05, 0.1)
VISIBLE_CHANGE = 0.02  # In the null share, from precise rows to rough ones.


def shrinkage_facts(summary: Mapping[str, Any]) -> Iterator[tuple[str, str]]:
    """Label the entries of `ShrinkageFit.to_dict`."""
    skipped = {
        "missing": summary["n_missing"],
        f"without a usable se{' or df' * (summary['df'] == 'by row')}": summary["n_unusable"],
        "filtered out": summary["n_excluded"],
    }
    reasons = ", ".join(f"{count:,} {reason}" for reason, count in skipped.items() if count)
    yield "Effects", f"{summary['n']:,}" + (reasons and f" (not counted: {reasons})")
    df = summary["df"]
    freedom = "each row's own" if df == "by row" else df and f"{df:g}"
    yield "Errors", f"t, with {freedom} degrees of freedom" if df else "normal"
    pi1, rows = summary["pi1"], summary["pi1"] * summary["n"]
    yield "Non-null share", f"pi1 = {pi1:.4f} (pi0 = {summary['pi0']:.4f}), about {rows:,.0f} rows"
    precise, _, rough = summary["pi0_by_se"]
    if abs(precise["pi0"] - rough["pi0"]) >= VISIBLE_CHANGE:
        ends = (f"{1 - end['pi0']:.2f} where se is {end['se']:.3g}" for end in (precise, rough))
        yield "", f"it varies: {', and '.join(ends)}"
    if summary["alpha"] is not None:
        size = f"root mean square {summary['effect_rms']:.3g}, zeros included"
        if rough["se"] > 1.1 * precise["se"]:
            alpha = summary["alpha"]
            size += "; unrelated to se" if alpha < 0.05 else f"; they grow as se^{alpha:.2g}"
        yield "True effects", size
    for index, found in enumerate(summary["discoveries"]):
        signs = f": {found['positive']:,} positive, {found['negative']:,} negative"
        text = f"{found['count']:,} at s <= {found['level']:g}" + signs * (found["count"] > 0)
        yield "" if index else "Signs called", text


def describe_shrinkage(summary: Mapping[str, Any]) -> str:
    rows = [f"{label:<17} {text}" for label, text in shrinkage_facts(summary)]
    return "\n".join([*rows, *map(wrap_note, summary["notes"])])
