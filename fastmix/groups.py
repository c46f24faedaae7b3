"""A fit for each group of rows."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import islice
from typing import Any

from .analysis import Analysis, Posed
from .dominance.intervals import Block
from .dominance.methods import estimate_each
from .dominance.problem import Problem
from .errors import InputError
from .io import GroupFinder, group_key, group_name, label_order
from .origin import NO_ORIGIN, Origin
from .piles import Label, Pile, Piles
from .reading import Reading
from .result import Fit
from .summary import merge_alike, wrap_note
from .tally import DEFAULT_BINNING, Tally, merge
from .workers import progress_bar, report

GROUPS_SHOWN = 60


@dataclass(frozen=True, eq=False, repr=False)
class GroupFits(Mapping[Hashable, Fit]):
    """A mapping from group to fit. With several `by` columns, a group is a tuple.

    `failures` maps each group that could not be fitted to the reason.
    """

    fits: Mapping[Hashable, Fit]
    failures: Mapping[Hashable, str]
    origin: Origin = NO_ORIGIN

    def __post_init__(self) -> None:
        if not self.fits:
            group, reason = next(iter(self.failures.items()))
            raise InputError(f"no group can be used; in {group_name(group)!r}, {reason}")

    def __getitem__(self, group: Hashable) -> Fit:
        group = group if group in self.fits else self._find(group)
        if group in self.failures:
            raise KeyError(f"group {group!r} has no fit: {self.failures[group]}")
        return self.fits[group]

    @cached_property
    def _find(self) -> GroupFinder:
        return GroupFinder([*self.fits, *self.failures])

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.fits)

    def __len__(self) -> int:
        return len(self.fits)

    def scorable(self) -> "GroupFits":
        """Move the groups whose rows cannot be scored among the failures."""
        refused = {group: fit.refusal for group, fit in self.fits.items() if fit.refusal}
        fits = {group: fit for group, fit in self.fits.items() if group not in refused}
        return GroupFits(fits, {**self.failures, **refused}, self.origin)

    def to_dict(self) -> dict[str, Any]:
        fitted = {group_key(group): fit.to_dict() for group, fit in self.fits.items()}
        failed = {group_key(group): {"error": why} for group, why in self.failures.items()}
        n = sum(fit.n for fit in self.values())
        return {"n": n, **self.origin.to_dict(), "groups": fitted | failed}

    def __repr__(self) -> str:
        shown = {group_name(group): fit for group, fit in islice(self.items(), GROUPS_SHOWN)}
        width = max(len("group"), *map(len, shown))
        lines = [f"{'group':<{width}} {'statistics':>13} {'pi1':>7} {'at 5% FDR':>11}"]
        for name, fit in shown.items():
            found = "-" if fit.refusal else f"{fit.discoveries(0.05).count:,}"
            lines.append(f"{name:<{width}} {fit.n:>13,} {fit.pi1:>7.4f} {found:>11}")
        if len(self) > len(shown):
            lines.append(f"... and {len(self) - len(shown):,} more groups (--json lists all)")
        notes = ((name, note) for name, fit in shown.items() for note in fit.notes)
        failures = ((group_name(group), why) for group, why in self.failures.items())
        lines += map(wrap_note, merge_alike(notes))
        lines += [f"Not fitted: {kind}" for kind in merge_alike(failures)[:GROUPS_SHOWN]]
        return "\n".join([*self.origin.lines(8), *lines])


def group_of(label: Label) -> Hashable:
    return label[0] if len(label) == 1 else label


def fit_reading(
    analysis: Analysis, reading: Reading, n_by: int, controls: Mapping[Label, Tally], threads: int
) -> Fit | GroupFits:
    """Fit each group of a table. `controls` come from elsewhere: by group, or for all under ()."""
    tests, marked = _by_group(reading.tests, n_by), _by_group(reading.controls, n_by)
    if n_by and isinstance(analysis.n_tests, Mapping):
        find = GroupFinder(map(group_of, tests))
        analysis = replace(analysis, n_tests=find.rekey(analysis.n_tests, "n_tests"))
    if controls and () not in controls:
        controls = GroupFinder(controls).select(controls, tests)

    def pose(label: Label, n_excluded: int = 0) -> Posed:
        own_tests, own_controls = tests[label], marked.get(label, {})
        control = _total(own_controls) if own_controls else controls.get(label, controls.get(()))
        blocks = [] if () in own_tests else _blocks(own_tests, own_controls)
        return analysis.pose(_total(own_tests), control, blocks, group_of(label), n_excluded)

    if not n_by:
        return analysis.fit(pose((), reading.n_excluded))
    posed: dict[Hashable, Posed] = {}
    fits, failures = {}, {}

    def problems() -> Iterator[Problem]:
        for label in sorted(tests, key=label_order):
            try:
                posed[group_of(label)] = one = pose(label)
            except InputError as error:
                failures[group_of(label)] = str(error)
            else:
                yield analysis.to_estimate(one)
            report(1)

    with progress_bar("fitting", len(tests)):
        estimates = estimate_each(analysis.estimate, problems(), threads)
    for (group, one), estimate in zip(posed.items(), estimates, strict=True):
        if isinstance(estimate, InputError):
            failures[group] = str(estimate)
        else:
            fits[group] = analysis.fit(one, estimate)
    return GroupFits(fits, failures)


def _by_group(piles: Piles, n_by: int) -> dict[Label, Piles]:
    """Split each label into its group and its block."""
    groups: dict[Label, Piles] = {}
    for label, pile in piles.items():
        groups.setdefault(label[:n_by], {})[label[n_by:]] = pile
    return groups


def _total(piles: Piles) -> Tally:
    return merge([pile.tally() for pile in piles.values()])


def _blocks(tests: Piles, controls: Piles) -> list[Block]:
    empty = Pile(DEFAULT_BINNING)
    return [
        Block(
            tests.get(label, empty).tally(),
            controls.get(label, empty).tally() if controls else None,
        )
        for label in sorted({*tests, *controls}, key=label_order)
    ]
