"""From what pass 1 counted to a fit, or to one for each group."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

from ..base.errors import ContradictedError, Contradiction, InputError
from ..base.workers import progress_bar, report
from ..io import GroupFinder, group_name, label_order
from ..models.analysis import Analysis, Posed
from ..models.problem import Block, Problem
from ..passes.counting import Reading
from ..passes.origin import NO_ORIGIN, Origin
from ..passes.selection import Selection
from ..results.fit import Fit, fit_class
from ..results.groups import GroupFits
from ..tally.bins import DEFAULT_BINNING, Tally, merge
from ..tally.piles import Label, Pile, Piles

if TYPE_CHECKING:
    from ..results.location import LocationFit


def check_strictly(fitted: "Fit | GroupFits | LocationFit") -> None:
    fits = fitted if isinstance(fitted, GroupFits) else {None: fitted}
    for group, fit in fits.items():
        for note in fit.notes:
            if isinstance(note, Contradiction):
                place = "" if fit is fitted else f" in the group {group_name(group)!r}"
                raise ContradictedError(f"strict: the model is contradicted{place}. {note}")


def group_of(label: Label) -> Hashable:
    return label[0] if len(label) == 1 else label


def fit_reading(
    analysis: Analysis,
    reading: Reading,
    controls: Mapping[Label, Tally],
    selection: Selection,
    origin: Origin,
    threads: int,
) -> Fit | GroupFits:
    """Fit each group of a table. `controls` come from elsewhere: by group, or for all under ()."""
    n_by, kind = len(selection.by), fit_class(analysis.estimator)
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
        one = pose((), reading.n_excluded)
        fitted = analysis.estimator(analysis.to_estimate(one))
        return kind(fitted, analysis.estimator, analysis.pi0, one, selection, origin)
    posed: dict[Hashable, Posed] = {}
    fits, failures, within = {}, {}, replace(selection, by=())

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
        estimates = analysis.estimator.fit(problems(), threads)
    for (group, one), estimate in zip(posed.items(), estimates, strict=True):
        if isinstance(estimate, InputError):
            failures[group] = str(estimate)
        else:
            fits[group] = kind(estimate, analysis.estimator, analysis.pi0, one, within, NO_ORIGIN)
    return GroupFits(fits, failures, selection, origin)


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
