"""Groups that are fitted one by one, by a model that reads columns beside the statistics."""

import pickle
import zlib
from collections.abc import Callable, Collection, Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import pairwise
from typing import Any, TypeVar

import numpy as np

from ..base.errors import InputError
from ..base.observations import Observations
from ..base.scratch import Kept, Scratch
from ..base.workers import Workers, report
from ..io import GroupFinder, label_order
from ..kernels.jit import Floats, Ints
from ..passes.counting import Plan
from ..scoring.by_row import RowScores
from ..scoring.mixture import unknown_group
from ..scoring.scorer import Scorer
from ..tally.runs import Keys
from .annotating import Wanted

Result = TypeVar("Result")
Score = Callable[[Observations], Mapping[str, Floats]]  # One group's scorer. It must pickle.

BATCH = 16  # The fits that are put aside together.
MOST_LIVE = 64  # The groups whose scorers are held at once; each takes a megabyte or so.


@dataclass(frozen=True, eq=False)
class SeparateFits(Mapping[Hashable, Result]):
    """The fits lie pickled in the scratch space, so memory does not grow with their number."""

    places: Mapping[Hashable, tuple[Kept, int, int]]
    failures: Mapping[Hashable, str]
    scratch: Scratch  # They last as long as this does.

    @classmethod
    def of(
        cls,
        groups: Sequence[Hashable],
        fit: Callable[[Hashable], Result],
        scratch: Scratch,
        threads: int,
    ) -> "SeparateFits[Result]":
        """A group for which `fit` raises `InputError` is among the failures."""
        groups = sorted(groups, key=label_order)
        step = min(BATCH, -(-len(groups) // (4 * threads))) or 1
        batches = [groups[start : start + step] for start in range(0, len(groups), step)]
        places, failures = {}, {}
        fit_batch, sizes = partial(_fit_batch, fit, scratch), list(map(len, batches))
        for fitted, failed in Workers(threads).map(fit_batch, batches, "fitting", sizes):
            places.update(fitted)
            failures.update(failed)
        return cls(places, failures, scratch)

    def without(self, groups: Collection[Hashable]) -> "SeparateFits[Result]":
        return replace(self, places={g: at for g, at in self.places.items() if g not in groups})

    def __getitem__(self, group: Hashable) -> Result:
        kept, start, stop = self.places[group]
        return pickle.loads(kept[start:stop].data)

    def __contains__(self, group: object) -> bool:
        return group in self.places

    def __iter__(self) -> Iterator[Hashable]:
        return iter(self.places)

    def __len__(self) -> int:
        return len(self.places)

    def __reduce__(self) -> Any:
        return dict, (list(self.items()),)  # Temporary files do not last.


def _fit_batch(
    fit: Callable[[Hashable], Any], scratch: Scratch, groups: Sequence[Hashable]
) -> tuple[dict[Hashable, tuple[Kept, int, int]], dict[Hashable, str]]:
    pickled, failures = {}, {}
    for group in groups:
        try:
            pickled[group] = pickle.dumps(fit(group), pickle.HIGHEST_PROTOCOL)
        except InputError as error:
            failures[group] = str(error)
        report(1)
    kept = scratch.keep(np.frombuffer(b"".join(pickled.values()), np.uint8))
    ends = pairwise(np.cumsum([0, *map(len, pickled.values())]).tolist())
    return {group: (kept, *own) for group, own in zip(pickled, ends, strict=True)}, failures


@dataclass(frozen=True, eq=False)
class _Known:
    """Finds the fitted group that a label names. Another table may spell it otherwise."""

    groups: frozenset[Hashable]

    @cached_property
    def _find(self) -> GroupFinder:
        return GroupFinder(self.groups)

    def __call__(self, label: Hashable) -> Hashable:
        try:
            return label if label in self.groups else self._find(label)
        except KeyError:
            raise unknown_group(label) from None


@dataclass(frozen=True, eq=False)
class _SeparateScorer:
    """Looks the rows of `live` groups up as they come. The others were scored beforehand."""

    names: Sequence[str]
    live: Mapping[Hashable, Score]
    known: _Known
    others: RowScores | None
    identity: object

    needs_labels = True

    def __call__(self, rows: Observations) -> dict[str, Floats]:
        assert rows.codes is not None
        empty = {name: np.full(len(rows.values), np.nan) for name in self.names}
        scores = empty if self.others is None else self.others(rows)
        present = np.flatnonzero(~np.isnan(rows.values))
        for code, own in _by_code(rows.codes[present]):
            if (score := self.live.get(self.known(rows.labels[code]))) is not None:
                found = score(rows.take(own := present[own]))
                for name in self.names:
                    scores[name][own] = found[name]
        return scores


def _by_code(codes: Any) -> Iterator[tuple[int, Ints]]:
    order = codes.astype(np.min_scalar_type(codes.max(initial=0))).argsort(kind="stable")
    ends = np.append(0, np.bincount(codes).cumsum())
    for code in np.flatnonzero(np.diff(ends)).tolist():
        yield code, order[ends[code] : ends[code + 1]]


@contextmanager
def separate_scorer(
    sizes: Mapping[Hashable, int],
    failures: Mapping[Hashable, str],
    scorer_of: Callable[[Hashable], Score],
    identity: object,
    wanted: Wanted,
) -> Iterator[Scorer]:
    """Score each group's rows by its own fit. `sizes` are the rows that each was fitted to.

    The largest groups are scored as pass 2 meets them, and the rest beforehand, one at a time.
    `identity` is as a `Scorer`'s.
    """
    names, known = sorted(wanted.scores), _Known(frozenset([*sizes, *failures]))
    largest = sorted(sizes, key=sizes.__getitem__, reverse=True)[:MOST_LIVE]
    live = {group: scorer_of(group) for group in largest}
    identity = zlib.crc32(repr((identity, [*sizes.items()], wanted.threshold)).encode())
    if len(live) == len(sizes):
        yield _SeparateScorer(names, live, known, None, identity)
        return

    scratch = wanted.scratch()
    runs = wanted.read(
        Plan(None, scratch, keeps_places=True, is_whole=True, skipped=frozenset(live))
    )

    def score(keys: Ints, places: Keys, records: Any) -> list[Floats]:
        rows = Observations.of_records(records, has_counts=False)[0]
        scores = np.full((len(names), len(places)), np.nan)
        for place, own in _by_code(places):
            found, label = rows.take(own), runs.labels[keys[place]]
            if not np.isnan(found.values).all() and (group := known(label)) in sizes:
                own_scores = scorer_of(group)(found)
                scores[:, own] = [own_scores[name] for name in names]
        return list(scores)

    keys, ends = np.arange(len(runs.labels), dtype=np.int32), np.array([0, len(runs.labels)])
    others = RowScores.of(runs, keys, ends, score, names, scratch, wanted.workers.threads)
    runs.discard()
    try:
        yield _SeparateScorer(names, live, known, others, identity)
    finally:
        others.discard()
