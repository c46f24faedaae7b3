"""The report of a fit by group: every group in a table, and plots for a few."""

from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...results.bootstrap import Bootstrap
from ...results.covariate_groups import StratifiedPool
from ...results.covariates import CovariateFit
from ...results.fit import Fit
from ...results.groups import GroupFits, group_name
from ...results.summary import merge_alike
from ...tally.bins import Tally
from ..bars import Bars, span
from ..canvas import ORANGE, finish, percent
from ..statistic import FDR, n_discoveries
from . import page
from .covariates_section import covariate_sections
from .fit_page import fit_figures
from .page import Html, tag
from .uncertainty import all_notes

if TYPE_CHECKING:
    from matplotlib.axes import Axes

GROUPS_PLOTTED = 12
GROUPS_IN_FULL = 4  # Up to here each group gets all its plots, and beyond it the first two.
KINDS_ON_TOP = 8
ROWS_A_FOLD = 500  # A browser lays out no closed fold, so 20,000 rows open at once.
ROWS_UNFOLDED = 100


@dataclass(frozen=True, eq=False)
class _Group:
    name: str
    fit: Fit
    bootstrap: Bootstrap | None
    found: int
    overall: int | None
    notes: list[str]

    @classmethod
    def of(cls, fits: GroupFits, key: Hashable, bootstrap: Bootstrap | None) -> "_Group":
        fit = fits[key]
        found = n_discoveries(fit), fits.discoveries_overall(key, fit)
        return cls(group_name(key), fit, bootstrap, *found, all_notes(fit.notes, bootstrap))


def groups_page(fits: GroupFits, bootstraps: Mapping[Hashable, Bootstrap]) -> Iterator[Html]:
    groups = [_Group.of(fits, key, bootstraps.get(key)) for key in fits]
    plotted = _worth_plotting(groups)
    anchors = {group: f"group-{index}" for index, group in enumerate(plotted)}
    first, failed = groups[0].fit, len(fits.failures)
    totals, overall = fits.totals, []
    if (count := totals.discoveries_overall) is not None:
        overall.append(("Discoveries overall", f"{count:,}", f"at {FDR:.0%} FDR over all groups"))
    yield page.cards(
        ("Groups fitted", f"{len(groups):,}", f"{failed:,} more could not be" if failed else ""),
        ("Groups with signal", f"{totals.groups_with_signal:,}", f"at {FDR:.0%} FDR among groups"),
        *overall,
        (
            "Discoveries within groups",
            f"{totals.discoveries:,}",
            f"at {FDR:.0%} FDR in each; in {sum(g.found > 0 for g in groups):,} of the groups",
        ),
        ("Statistics", f"{totals.n:,}", f"method {first.method}"),
    )
    reasons = [(group_name(key), reason) for key, reason in fits.failures.items()]
    notes = ((group.name, note) for group in groups for note in group.notes)
    yield page.notes_box(
        [*fits.notes[:KINDS_ON_TOP], *by_kind(reasons, "Not fitted: "), *by_kind(notes)]
    )

    yield tag("h2", "Groups")
    yield page.aside(
        "The false discovery rate (FDR) of qvalue holds within each group, and not for the "
        "discoveries of all groups pooled." + " That of qvalue_overall does." * bool(overall)
    )
    interval = ("Interval",) if bootstraps else ()
    header = ("Group", "Statistics", "Non-null share", *interval, "Inflation factor")
    header += (
        f"Rows at {FDR:.0%} FDR",
        "Their largest p",
        *["Rows overall"] * len(overall),
        "Notes",
    )
    rows = {
        group: _row(group, anchors.get(group), bool(bootstraps), bool(overall)) for group in groups
    }
    if len(groups) > ROWS_UNFOLDED:
        yield page.table(header, (rows[group] for group in plotted), "numbers")
        yield page.aside(f"These are plotted below. All {len(groups):,} groups, by name:")
    yield folded_table(header, list(rows.values()), "numbers")
    if failed:
        yield tag("h2", "Groups that could not be fitted")
        yield folded_table(("Group", "Reason"), reasons)

    if len(groups) > len(plotted):
        yield tag("h2", "Across the groups")
        advice = "Groups far from the rest deserve a look. Small groups vary more by chance."
        draw = partial(_draw_shares, [group.fit.pi1 for group in groups])
        yield page.figures([page.figure("How do the groups differ?", draw, advice)])
        yield page.aside(
            f"Plots follow for {len(plotted)} of the {len(groups):,} groups: the largest that have "
            "notes, and those with the most discoveries."
        )
    for column, pool in list(fits.pools.items())[:GROUPS_IN_FULL]:
        if isinstance(pool, StratifiedPool) and isinstance(first, CovariateFit):
            place = ", over all groups" + ("" if column == () else f" of {group_name(column)}")
            profiles = [replace(profile, rule=pool.whole) for profile in first.profiles]
            yield from covariate_sections(profiles, None, place)
    for group in plotted:
        yield tag("h2", f"Group {group.name}", id=anchors[group])
        yield page.aside(f"Null: {group.fit.null}; alternative {group.fit.problem.alternative}.")
        if group.notes:
            yield page.notes_box(group.notes)
        kinds = ("histogram", "qq", "ratio", "lfdr")[: 4 if len(groups) <= GROUPS_IN_FULL else 2]
        yield fit_figures(group.fit, group.bootstrap, kinds)
        if len(groups) <= GROUPS_IN_FULL and isinstance(fit := group.fit, CovariateFit):
            used = [profile for profile in fit.profiles if profile.is_used]
            yield from covariate_sections(used, group.bootstrap, f" in {group.name}")


def _worth_plotting(groups: list[_Group]) -> list[_Group]:
    noted = sorted((group for group in groups if group.notes), key=lambda group: -group.fit.n)
    richest = sorted(groups, key=lambda group: (-group.found, -group.fit.n))
    chosen = set(list(dict.fromkeys(noted[: GROUPS_PLOTTED // 2] + richest))[:GROUPS_PLOTTED])
    return [group for group in groups if group in chosen]


def by_kind(messages: Iterable[tuple[str, str]], prefix: str = "") -> Iterator[str]:
    kinds = merge_alike(messages)
    yield from (prefix + kind for kind in kinds[:KINDS_ON_TOP])
    if len(kinds) > KINDS_ON_TOP:
        yield f"{prefix}The table below has {len(kinds) - KINDS_ON_TOP:,} rarer kinds of message."


def _row(group: _Group, anchor: str | None, with_interval: bool, with_overall: bool) -> list[str]:
    fit, notes = group.fit, group.notes
    cells = [tag("a", group.name, href=f"#{anchor}") if anchor else group.name]
    cells += [f"{fit.n:,}", percent(fit.pi1)]
    if with_interval:
        limits = group.bootstrap.confidence_interval if group.bootstrap else ()
        cells.append(" to ".join(map(percent, limits)))
    cells.append("" if fit.inflation is None else f"{fit.inflation:.2f}")
    cells.append("unknown" if fit.refusal else f"{group.found:,}")
    cells.append(f"{fit.discoveries(FDR).pvalue:.3g}" if group.found else "")
    if with_overall:
        cells.append("unknown" if group.overall is None else f"{group.overall:,}")
    return [*cells, folded_notes(notes)]


def folded_notes(notes: Sequence[str]) -> str:
    summary = tag("summary", f"{len(notes)} note" + "s" * (len(notes) > 1))
    return tag("details", summary, *(tag("p", note) for note in notes)) if notes else ""


def folded_table(header: Sequence[str], rows: Sequence[Sequence[str]], style: str = "") -> Html:
    if len(rows) <= ROWS_UNFOLDED:
        return page.table(header, rows, style)
    folds = []
    for start in range(0, len(rows), ROWS_A_FOLD):
        part = rows[start : start + ROWS_A_FOLD]
        summary = tag("summary", part[0][0], " to ", part[-1][0])
        folds.append(tag("details", summary, page.table(header, part, style)))
    return tag("div", *folds, class_="folds")


def _draw_shares(shares: list[float], ax: "Axes") -> None:
    bars = Bars.of(Tally.of(np.array(shares)), span((min(shares), max(shares))), most=40)
    bars.draw(ax, None)
    median = float(np.median(shares))
    ax.vlines(median, 0, bars.counts.max(), color=ORANGE, label=f"Median, {percent(median)}")
    finish(ax, "Non-null share", "Groups")
