"""Pass 2 for more groups than one table could hold: each table is made when it is needed."""

import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from ..base.observations import Observations
from ..base.workers import Workers
from ..io import GroupFinder
from ..kernels.jit import Floats, Ints
from ..passes.counting import Plan
from ..scoring.by_row import RowScores
from ..scoring.lookup import ScoreTable
from ..scoring.mixture import FAILED, UNKNOWN, ManyGroupsScorer, MixtureScorer, unknown_group
from ..scoring.plain import plain_table
from ..scoring.rule import ScoreRule
from ..scoring.scorer import Scorer
from ..tally.runs import Keys, Runs
from .annotating import Wanted
from .keyed import KeyedFits

LONGEST_STRETCH = 1 << 16  # A longer group would have its table made for many batches of rows.


@contextmanager
def keyed_scorer(fits: KeyedFits, wanted: Wanted) -> Iterator[Scorer]:
    """Contiguous groups are scored as they come. Others are scored beforehand, group by group."""
    tallies, runs, workers = fits.tallies, wanted.rows, wanted.workers
    names = ["qvalue", "lfdr", *["pvalue"] * ("pvalue" in wanted.scores)]
    rules = {
        label: fits[label].rule for label in tallies.labels[tallies.n_small :] if label in fits
    }
    large = MixtureScorer.of(rules, None, names, wanted.threshold) if rules else None
    threshold = wanted.threshold if "call" in wanted.scores else None
    identity = zlib.crc32(np.sort(fits.pi1).data), len(fits), threshold
    scorer = partial(ManyGroupsScorer, large=large, threshold=threshold, identity=identity)

    is_short = np.diff(tallies.starts).max() <= LONGEST_STRETCH
    if runs and runs.is_contiguous and is_short and workers.client is None:
        runs.discard()
        yield scorer(partial(_score_stretches, fits, names), needs_labels=True)
        return
    if not (runs and runs.has_places):
        runs = wanted.read(Plan(None, fits.scratch, keeps_places=True))
    groups, score = _groups_of(fits, runs), partial(_score_groups, fits, names)
    small = RowScores.of(runs, groups, tallies.batches, score, names, fits.scratch, workers.threads)
    runs.discard()
    try:
        yield scorer(small, needs_labels=large is not None)
    finally:
        small.discard()


def _groups_of(fits: KeyedFits, rows: Runs) -> Keys:
    """Another table may spell a group otherwise, or have one that was never fitted."""
    numbers = fits.tallies.numbers
    groups = np.array([numbers.get(label, UNKNOWN) for label in rows.labels], np.int32)
    if unknown := np.flatnonzero((groups == UNKNOWN) & (rows.sizes > 0)).tolist():
        find = GroupFinder(numbers)
        for key in unknown:
            try:
                groups[key] = numbers[find(rows.labels[key])]
            except KeyError:
                raise unknown_group(rows.labels[key]) from None
    groups[np.isin(groups, [numbers[label] for label in fits.failures])] = FAILED
    return groups


def _score_stretches(
    fits: KeyedFits, names: Sequence[str], rows: Observations
) -> dict[str, Floats]:
    assert rows.codes is not None
    numbers = fits.tallies.numbers
    found = np.array([numbers[x] if x in fits else FAILED for x in rows.labels], np.int64)
    found[found >= fits.tallies.n_small] = FAILED
    groups = np.unique(found[found >= 0])
    places = groups.searchsorted(found).astype(np.int32).take(rows.codes)
    if (found >= 0).all():
        return dict(
            zip(names, _score_groups(fits, names, groups, places, rows.values), strict=True)
        )
    scores, own = np.full((len(names), len(places)), np.nan), np.flatnonzero(found[rows.codes] >= 0)
    if len(own):
        scores[:, own] = _score_groups(fits, names, groups, places[own], rows.values[own])
    return dict(zip(names, scores, strict=True))


def _score_groups(
    fits: KeyedFits, names: Sequence[str], groups: Ints, places: Keys, values: Floats
) -> Sequence[Floats]:
    """Value i belongs to the small group `groups[places[i]]`."""
    is_plain, with_pvalue = fits.is_plain[groups], "pvalue" in names

    def look_up(table: ScoreTable, places: Any, values: Floats) -> list[Floats]:
        scores = table.score(values, places.astype(np.int32, copy=False), Workers())
        return [scores[name] for name in names]

    def table(kind: bool) -> ScoreTable:
        own = groups[is_plain == kind]
        if not kind or fits.model is None:
            return ScoreTable.of(fits.rules_of(own.tolist()), with_pvalue)
        fitted = fits.tallies.exact(own), fits.estimates_of(own), fits.fitter.analysis.pi0
        return plain_table(fits.model, *fitted, _Rules(fits, own), with_pvalue)

    if is_plain.all() or not is_plain.any():
        return look_up(table(is_plain[0]), places, values)
    scores = np.empty((len(names), len(values)))
    for kind in True, False:
        rows = np.flatnonzero((is_plain == kind).take(places))
        own_places = ((is_plain == kind).cumsum() - 1).take(places[rows])
        for column, found in zip(
            scores, look_up(table(kind), own_places, values[rows]), strict=True
        ):
            column[rows] = found
    return list(scores)


@dataclass
class _Rules(dict[int, ScoreRule]):
    """The rules of some groups by their place, each made only if it is needed."""

    fits: KeyedFits
    groups: Ints

    def __missing__(self, place: int) -> ScoreRule:
        return self.fits.fit(int(self.groups[place])).rule
