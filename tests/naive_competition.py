"""Target-decoy competition in pandas."""

import numpy as np
import pandas as pd


def best_rows(table, key):
    """All the rows with their key's best `score`. A row needs a score and some part of a key."""
    rows = table[table.score.notna() & table[key].notna().any(axis=1)]
    rows = rows.assign(number=rows.groupby(key, dropna=False).ngroup())
    return rows[rows.score == rows.groupby("number").score.transform("max")]


def qvalues(targets, decoys):
    """The least (decoys + 1) / targets at any threshold that a target passes."""
    rates = {x: (np.sum(decoys >= x) + 1) / np.sum(targets >= x) for x in set(targets)}
    least = {x: min(1.0, *(rate for cut, rate in rates.items() if cut <= x)) for x in rates}
    return np.array([least[x] for x in targets])


def check(table, key, qvalue):
    """`qvalue` must be right for some way of breaking the ties. Give the winners' counts."""
    best, scored = best_rows(table, key), qvalue.dropna()
    assert scored.index.isin(best.index[~best.decoy]).all()
    won = best.number[scored.index]
    assert won.is_unique
    others = best[~best.number.isin(won)].groupby("number")
    assert others.decoy.any().all()
    decoys = others.score.first().to_numpy()
    expected = qvalues(best.score[scored.index].to_numpy(), decoys)
    pd.testing.assert_series_equal(
        scored, pd.Series(expected, scored.index), check_names=False, check_exact=True
    )
    return len(won), len(decoys)
