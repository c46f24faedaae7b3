"""Pass 2 for more groups than one table could hold: each table is made when it is needed."""

import zlib
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from itertools import repeat

import numpy as np

from ..base.observations import Observations
from ..base.workers import Workers
from ..io import GroupFinder
from ..kernels.jit import Floats, Ints
from ..passes.counting import Plan
from ..passes.selection import Selection
from ..scoring.by_row import RowScores
from ..scoring.lookup import ScoreTable
from ..scoring.mixture import (
    FAILED,
    OVERALL,
    UNKNOWN,
    ManyGroupsScorer,
    MixtureScorer,
    OverallScorer,
    unknown_group,
)
from ..scoring.overall import OverallRule, Pool
from ..scoring.plain import Tested, look_up, plain_lfdr
from ..scoring.rule import ScoreRule
from ..scoring.scorer import Scorer
from ..tally.runs import Keys, Runs
from .annotating import Wanted
from .fitter import column_of
from .keyed import KeyedFits

LONGEST_STRETCH = 1 << 16  # A longer group would have its table made for many batches of rows.
SHORT = 4000  # So many values take as long to sort as to fetch.

Pools = Mapping[Hashable, Pool]
SmallScorer = Callable[[Observations], dict[str, Floats]]


def apart_rules(
    rules: Iterable[tuple[Hashable, ScoreRule]], selection: Selection, pools: Pools
) -> dict[Hashable, ScoreRule]:
    """The rules for the overall q-values, of those groups that need their own."""
    found = ((group, rule, pools.get(column_of(selection, group))) for group, rule in rules)
    return {
        group: OverallRule.like(rule, pool.overall)
        for group, rule, pool in found
        if pool and group in pool.apart
    }


def with_overall(within: Scorer, pools: Pools, apart: MixtureScorer | None) -> Scorer:
    if not pools:
        return within
    shared = {
        column: ScoreTable.of([replace(pool.shared)], False)
        for column, pool in pools.items()
        if pool.shared and pool.refusal is None
    }
    checksum = sum(zlib.crc32(p.overall.qvalue(p.overall.tally.high).data) for p in pools.values())
    return OverallScorer(within, shared, apart, checksum)


@contextmanager
def keyed_scorer(fits: KeyedFits, wanted: Wanted) -> Iterator[Scorer]:
    """Contiguous groups are scored as they come. Others are scored beforehand, group by group."""
    tallies, runs, workers = fits.tallies, wanted.rows, wanted.workers
    names = ["qvalue", "lfdr", *["pvalue"] * ("pvalue" in wanted.scores)]
    rules = {
        label: fits[label].rule for label in tallies.labels[tallies.n_small :] if label in fits
    }
    apart = apart_rules(rules.items(), fits.fitter.selection, fits.pools)
    names += [OVERALL] * (sum(len(pool.apart) for pool in fits.pools.values()) > len(apart))
    threshold = wanted.threshold if "call" in wanted.scores else None
    priors = sorted(zlib.crc32(prior.shares.prior.data) for prior in fits.priors)
    identity = zlib.crc32(np.sort(fits.facts["pi1"]).data), len(fits), threshold, priors

    def scorer(
        small: SmallScorer, needs_labels: bool, spelled: Mapping[Hashable, Hashable]
    ) -> Scorer:
        large = _large_scorer(rules, names, spelled)
        within = ManyGroupsScorer(small, large, threshold, identity, needs_labels)
        return with_overall(within, fits.pools, _large_scorer(apart, (), spelled))

    is_short = np.diff(tallies.starts).max() <= LONGEST_STRETCH
    if runs and runs.is_contiguous and is_short and workers.client is None:
        runs.discard()
        yield scorer(partial(_score_stretches, fits.at_hand(), names), True, {})
        return
    if not (runs and runs.has_places):
        runs = wanted.read(Plan(None, fits.scratch, keeps_places=True))
    groups, score = _groups_of(fits, runs), partial(_score_groups, fits, names)
    small = RowScores.of(runs, groups, tallies.batches, score, names, fits.scratch, workers.threads)
    runs.discard()
    large = np.flatnonzero(groups >= tallies.n_small).tolist()
    try:
        yield scorer(small, bool(rules), {runs.labels[k]: tallies.labels[groups[k]] for k in large})
    finally:
        small.discard()


def _large_scorer(
    rules: Mapping[Hashable, ScoreRule], names: Sequence[str], spelled: Mapping[Hashable, Hashable]
) -> MixtureScorer | None:
    """`spelled` gives the group of each label of the table, which may not be the fitted one."""
    if not rules:
        return None
    scorer = MixtureScorer.of(rules, None, names, 0.5)
    others = {label: scorer.numbers[group] for label, group in spelled.items() if group in rules}
    return replace(scorer, numbers={**scorer.numbers, **others})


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
    numbers, score = fits.tallies.numbers, partial(_score_groups, fits, names, were_fitted=True)
    found = np.fromiter(map(numbers.get, rows.labels, repeat(FAILED)), np.int64)
    if fits.failures:
        found[[label in fits.failures for label in rows.labels]] = FAILED
    found[found >= fits.tallies.n_small] = FAILED
    groups = np.unique(found[found >= 0])
    places = groups.searchsorted(found).astype(np.int32).take(rows.codes)
    if (found >= 0).all():
        return dict(zip(names, score(groups, places, rows.values), strict=True))
    scores, own = np.full((len(names), len(places)), np.nan), np.flatnonzero(found[rows.codes] >= 0)
    if len(own):
        scores[:, own] = score(groups, places[own], rows.values[own])
    return dict(zip(names, scores, strict=True))


def _score_groups(
    fits: KeyedFits,
    names: Sequence[str],
    groups: Ints,
    places: Keys,
    values: Floats,
    were_fitted: bool = False,
) -> Sequence[Floats]:
    """Value i belongs to the small group `groups[places[i]]`."""
    together, singly = partial(_score_plain, were_fitted=were_fitted), _score_singly
    is_plain = fits.facts["is_plain"][groups]
    if is_plain.all() or not is_plain.any():
        return (together if is_plain[0] else singly)(fits, names, groups, places, values)
    scores = np.empty((len(names), len(values)))
    for is_own, score in (is_plain, together), (~is_plain, singly):
        rows = np.flatnonzero(is_own.take(places))
        own_places = (is_own.cumsum(dtype=np.int32) - 1).take(places[rows])
        found = score(fits, names, groups[is_own], own_places, values[rows])
        for column, own in zip(scores, found, strict=True):
            column[rows] = own
    return list(scores)


def _score_plain(
    fits: KeyedFits,
    names: Sequence[str],
    groups: Ints,
    places: Keys,
    values: Floats,
    were_fitted: bool,
) -> list[Floats]:
    assert fits.model is not None
    tallies, pi0, lent = fits.tallies, fits.fitter.analysis.pi0, fits.facts["prior"]
    if were_fitted and len(values) < SHORT * len(groups):
        exact = tallies.exact_from(groups, fits.facts["n"][groups], places, values)
    else:
        exact = tallies.exact(groups)
    numbers = np.unique(lent[groups]).tolist()
    priors = [(fits.priors[k], np.flatnonzero(lent[groups] == k)) for k in numbers if k >= 0]
    pvalues = fits.model.null.pvalue(exact.low, fits.model.alternative)
    lfdr = plain_lfdr(fits.model, exact, fits.estimates_of(groups), pi0, priors)
    columns = {"qvalue": Tested.of(exact, pvalues, pi0).qvalues, "lfdr": lfdr, "pvalue": pvalues}
    columns = {name: column for name, column in columns.items() if name in names}
    scores = look_up(exact, columns, values, places, lambda at: fits.fit(int(groups[at])).rule)
    return [scores[name] if name in scores else np.full(len(values), np.nan) for name in names]


def _score_singly(
    fits: KeyedFits, names: Sequence[str], groups: Ints, places: Keys, values: Floats
) -> list[Floats]:
    rules, labels = (
        fits.rules_of(groups.tolist()),
        [fits.tallies.labels[g] for g in groups.tolist()],
    )
    scores = ScoreTable.of(rules, "pvalue" in names).score(values, places, Workers())
    if apart := apart_rules(zip(labels, rules, strict=True), fits.fitter.selection, fits.pools):
        own = Observations(values, codes=places, labels=labels)
        scores[OVERALL] = MixtureScorer.of(apart, None, (), 0.5)(own)["qvalue"]
    return [scores[name] if name in scores else np.full(len(values), np.nan) for name in names]
