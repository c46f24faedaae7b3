"""Summaries in words, for readers who are not statisticians."""

import re
import textwrap
from collections.abc import Iterable, Mapping
from typing import Any

from ..base.terminal import printable

FIGURE = re.compile(r"-?\d[\d.,]*(e[+-]?\d+)?")


def describe_fit(summary: Mapping[str, Any], fixed: bool, parameters: Mapping[str, float]) -> str:
    """Put `Fit.to_dict` into words."""
    lines = [
        ("Statistics", _describe_rows(summary)),
        ("Null", f"{summary['null']}; alternative {summary['alternative']}"),
        ("Non-null share", _describe_share(summary, fixed)),
    ]
    if others := [f"{name} = {value:.4g}" for name, value in parameters.items() if name != "pi1"]:
        lines.append(("Tilt", ", ".join(others)))
    covariates = summary.get("covariates", ())
    lines += [
        ("" if i else "Varies with", _describe_covariate(c)) for i, c in enumerate(covariates)
    ]
    for index, found in enumerate(summary["discoveries"]):
        text = _describe_discoveries(found, summary["null"])
        if covariates:
            without = f"{found['plain_count']:,} without {'them' if covariates[1:] else 'it'}"
            text = f"{found['count']:,} at {found['fdr']:.0%} FDR; {without}"
        lines.append(("" if index else "Discoveries", text))
    if summary.get("n_decoys") is not None:
        lines.append(("q-values", "the running minimum of (decoys + 1) / targets"))
    elif summary["qvalue_pi0"] is not None:
        text = f"{summary['qvalue_pi0']:.3f} times Benjamini-Hochberg's"
        if not fixed and summary["qvalue_pi0"] < 1:
            text += "; none below its own p-value, or the least BH value"
        lines.append(("q-values", text))
    if summary["n_controls"] and summary["smallest_qvalue"] is not None:
        lines.append(("Smallest q", f"{summary['smallest_qvalue']:.3g}"))
    if summary["inflation"] is not None:
        lines.append(("Inflation factor", f"{summary['inflation']:.3f}"))
    rate = summary["misclassification_rate"]
    lines.append(("Misclassified", f"about {rate:.1%} of rows, if called at a posterior above 0.5"))
    rows = [f"{label:<17} {value}" for label, value in lines]
    return "\n".join([*rows, *map(wrap_note, summary["notes"])])


def merge_alike(messages: Iterable[tuple[str, str]]) -> list[str]:
    """One example of each kind of (group, message): those that differ only in their figures."""
    kinds: dict[str, list[tuple[str, str]]] = {}
    for name, message in messages:
        kinds.setdefault(FIGURE.sub("", message), []).append((name, message))
    merged = []
    for (name, message), *others in sorted(kinds.values(), key=len, reverse=True):
        likewise = f" (and likewise {len(others):,} more)" if others else ""
        merged.append(f"{name}{likewise}: {message}")
    return merged


def wrap_note(note: str) -> str:
    return textwrap.fill(
        note, 100, initial_indent="Note: ", subsequent_indent=" " * 6, break_on_hyphens=False
    )


def _describe_rows(summary: Mapping[str, Any]) -> str:
    text = f"{summary['n']:,}"
    if summary["n_tests"] > summary["n"]:
        text += f" of {summary['n_tests']:,} tests"
    skipped = {"missing": summary["n_missing"], "filtered out": summary["n_excluded"]}
    if parts := [f"{count:,} {reason}" for reason, count in skipped.items() if count]:
        text += f" (not counted: {', '.join(parts)})"
    return text


def _describe_share(summary: Mapping[str, Any], fixed: bool) -> str:
    pi1, rows = summary["pi1"], summary["pi1"] * summary["n_tests"]
    shown = f"{pi1:.2e}" if 0 < pi1 < 0.001 else f"{pi1:.4f}"
    text = f"pi1 = {shown} (pi0 = {summary['pi0']:.4f}), about {rows:,.0f} rows"
    if fixed:
        return f"{text}, as fixed"
    is_counted = summary.get("n_decoys") is not None
    text += ", by counting the decoys" if is_counted else f", by the {summary['method']} method"
    if (bound := summary["pi1_lower"]) is not None:
        text += f"\n{'':<18}at least {bound:.4f} with 95% confidence, if the rows are independent"
    return text


def _describe_covariate(covariate: Mapping[str, Any]) -> str:
    name = printable(covariate["name"])
    if not covariate["is_used"]:
        return f"{name}: {covariate['why_not']}, so the scores ignore it"
    least, most = covariate["least_share"], covariate["most_share"]
    return f"{name}: the share runs from {least:.3f} to {most:.3f}"


def _describe_discoveries(found: Mapping[str, Any], null: str) -> str:
    text = f"{found['count']:,} at {found['fdr']:.0%} FDR"
    if not found["count"]:
        return text
    sides = {"<=": found["at_most"], ">=": found["at_least"]}
    limits = " or ".join(f"{sign} {x:.4g}" for sign, x in sides.items() if x is not None)
    return f"{text}: p <= {found['pvalue']:.3g}" + (
        "" if null == "pvalue" else f", statistic {limits}"
    )
