"""The tables of format 1, with what each column may hold.

Files of this format must open for ever. So no name or meaning here may change, whatever becomes
of the classes that they are read into; anything new takes a new format number.
"""

import sys
from collections.abc import Mapping
from typing import Literal, NamedTuple

INF, HUGE, TINY = float("inf"), sys.float_info.max, 5e-324
MOST = 2**53


class Column(NamedTuple):
    """A text is stored as its place in the header's list, and a row as its number in `table`."""

    kind: Literal["number", "whole", "flag", "text", "row"]
    low: float = -INF
    high: float = INF
    optional: bool = False  # May be NaN, or for a text or a row None, which is stored as -1.
    is_list: bool = False
    is_sorted: bool = False
    table: str = ""


def listed(column: Column, is_sorted: bool = False) -> Column:
    return column._replace(is_list=True, is_sorted=is_sorted)


def optional(column: Column) -> Column:
    return column._replace(optional=True)


def row(table: str) -> Column:
    return Column("row", table=table)


NUMBER, FINITE = Column("number"), Column("number", -HUGE, HUGE)
AMOUNT, POSITIVE = Column("number", 0, HUGE), Column("number", TINY, HUGE)
SHARE, SOME_SHARE = Column("number", 0, 1), Column("number", TINY, 1)
BANDWIDTH = Column("number", 1e-290, 1e290)
COUNT, FLAG, TEXT = Column("whole", 0, MOST), Column("flag"), Column("text")
SAMPLE, NULL = row("samples"), row("nulls")

TABLES: Mapping[str, Mapping[str, Column]] = {
    # Bins. `high` is empty if it equals `low`, and `counts` if they are all 1.
    "samples": {
        "low": listed(NUMBER, is_sorted=True),
        "high": listed(NUMBER, is_sorted=True),
        "counts": listed(Column("whole", 1, MOST)),
        "missing": COUNT,
    },
    # `detail` is the side of a truncated null, or a SciPy distribution in JSON.
    "nulls": {
        "family": TEXT,
        "parameters": listed(FINITE),
        "grid": listed(NUMBER, is_sorted=True),
        "detail": optional(TEXT),
        "controls": optional(SAMPLE),
        "base": optional(NULL),
    },
    # One for each group that has a fit. Its estimate is the same row of its method's table.
    "fits": {
        "rows": SAMPLE,
        "all_tests": optional(SAMPLE),  # With stand-ins for those that were left out.
        "block_rows": listed(SAMPLE),
        "block_controls": listed(SAMPLE),
        "n_excluded": COUNT,
        "null": NULL,
        "alternative": TEXT,
        "screened_null": NULL,
        "pooled_above": SHARE,
        "cut_at": SOME_SHARE,
        "adaptive": FLAG,
        "has_hump": FLAG,
        "refusal": optional(TEXT),
        "pi1": Column("number", -1e-9, 1),  # As estimated, with its rounding error.
        "pi1_lower": optional(SHARE),
        "inflation": optional(AMOUNT),
        "qvalue_factor": POSITIVE,
        "rounding": AMOUNT,
        "is_coarse": FLAG,
        "notes": listed(TEXT),
        "contradicts": listed(FLAG),
    },
    # One for each column of statistics with groups: all their p-values, for the overall q-values.
    "pools": {
        "first_fit": row("fits"),
        "pvalues": SAMPLE,
        "n_tests": POSITIVE,
        "qvalue_factor": SOME_SHARE,
        "shared": optional(row("shared_rules")),  # Gives the p-values of all fits but those apart.
        "apart": listed(row("fits")),
        "absent_groups": AMOUNT,
        "notes": listed(TEXT),
        "contradicts": listed(FLAG),
    },
    "shared_rules": {
        "rows": SAMPLE,
        "null": NULL,
        "alternative": TEXT,
        "cut_at": SOME_SHARE,
        "rounding": AMOUNT,
        "refusal": optional(TEXT),
    },
    # A fit's local FDR is this curve times `pull`, and its own times the rest.
    "borrowed": {
        "fit": row("fits"),
        "cells": row("cells"),
        "of_z_scores": FLAG,
        "lfdr": listed(SHARE),
        "pull": SHARE,
    },
    "cells": {
        "null": NULL,
        "edges": listed(NUMBER, is_sorted=True),
        "null_mass": listed(SOME_SHARE),
        "added_controls": listed(POSITIVE),
        "centre": COUNT,
    },
    "cdf": {
        "cells": row("cells"),
        "null_over_mixture": listed(AMOUNT),
        "alpha": AMOUNT,
        "raw_pi1": SHARE,
        "raw_error": AMOUNT,
        "n": POSITIVE,
    },
    "literal_cdf": {
        "alpha": SHARE,
        "bandwidth": BANDWIDTH,
        "control_bandwidth": optional(BANDWIDTH),
        "grid": listed(NUMBER),
    },
    "multinomial": {
        "edges": listed(NUMBER, is_sorted=True),
        "centre": COUNT,
        "null_mass": listed(AMOUNT),
        "counts": listed(AMOUNT),
        "ratios": listed(Column("number", 0)),
        "errors": listed(AMOUNT),
        "notes": listed(TEXT),
    },
    # h / f = a + exp(b + beta t + gamma t^2), where t = (transform(x) - centre) / unit.
    "curves": {
        "a": SHARE,
        "b": NUMBER,
        "beta": NUMBER,
        "gamma": FINITE,
        "is_even": FLAG,
        "step_at": optional(FINITE),
    },
    "tilt": {
        "transform": TEXT,
        "centre": FINITE,
        "unit": FINITE,
        "is_even": FLAG,
        "null_median": NUMBER,
        "is_rising": FLAG,
        "curve": row("curves"),
        "mle_curve": row("curves"),
        "likelihood_ratio": NUMBER,
        "is_evident": FLAG,
        "far_only": FLAG,
        "alpha": optional(NUMBER),
        "beta": optional(NUMBER),
        "gamma": optional(NUMBER),
    },
    # One for each row of `fits`, if they have covariates or a direction, and then for `wholes`.
    # `places` number a table's entries by axis, side and cell. The cells and the shapes that the
    # weights mix are `SCORES` and `SHIFTS` in models/covariates/, which thus must not change.
    "strata": {
        "axes": listed(row("axes")),
        "places": listed(COUNT, is_sorted=True),
        "counts": listed(COUNT),
        "control_places": listed(COUNT, is_sorted=True),
        "control_counts": listed(COUNT),
        "null_widths": listed(Column("number", 1e-3)),
        "widths": listed(Column("number", 1e-3)),
        "weights": listed(Column("number", 1e-100, 1)),
    },
    # A fit to all the rows of a pool, with each of its groups' discoveries in the order of `fits`.
    "wholes": {"first_fit": row("fits"), "strata": row("strata"), "found": listed(COUNT)},
    "axes": {
        "edges": listed(NUMBER, is_sorted=True),
        "strata": listed(COUNT),
        "low": listed(NUMBER, is_sorted=True),
        "median": listed(NUMBER, is_sorted=True),
        "high": listed(NUMBER, is_sorted=True),
        "names": listed(TEXT),
    },
    # An effect is (se / typical_se)^alpha typical_se times N(mean, sd^2), with a chance of its
    # weight times the share, which is linear between knots of log(se / typical_se).
    "families": {
        "alpha": SHARE,
        "knots": listed(Column("number", -1e3, 1e3), is_sorted=True),
        "shares": listed(SHARE),
        "weights": listed(SHARE),
        "means": listed(Column("number", -1e30, 1e30)),
        "sds": listed(Column("number", 1e-30, 1e30)),
    },
    # One for each group that has a prior. Its cells are those of kernels/effect_cells.py.
    "shrinkage": {
        "z_bits": COUNT,
        "se_bits": Column("whole", -11, 24),
        "keys": listed(COUNT, is_sorted=True),
        "counts": listed(Column("whole", 1, MOST)),
        "z_sums": listed(AMOUNT),
        "se_sums": listed(AMOUNT),
        "missing": COUNT,
        "unusable": COUNT,
        "inverse_df": AMOUNT,
        "n_excluded": COUNT,
        "df": optional(Column("number", TINY)),
        "typical_se": POSITIVE,
        "families": listed(row("families")),
        "floor": Column("number", 1e-30, 1),
        "far": POSITIVE,
        "notes": listed(TEXT),
        "contradicts": listed(FLAG),
    },
    "components": {
        "locations": listed(FINITE, is_sorted=True),
        "weights": listed(Column("number", 0, 1 + 1e-9)),
        "certified": FLAG,
        "is_capped": FLAG,
        "cuts": listed(FINITE, is_sorted=True),
        "at_medians": FLAG,
    },
    "location": {
        "rows": SAMPLE,
        "fitted_rows": optional(SAMPLE),  # If strays were left out.
        "search_from": FINITE,
        "search_to": FINITE,
        "searched": TEXT,
        "resolution": AMOUNT,
        "literal": FLAG,
        "min_weight": Column("number", 0, 0.5),
        "minimum": row("components"),
        "polished": optional(row("components")),
        "tested_k": listed(COUNT),
        "k_pvalues": listed(SHARE),
        "n_peaks": COUNT,
        "variance": optional(NUMBER),
        "objective": optional(NUMBER),
        "bandwidth": POSITIVE,
        "density_nodes": listed(AMOUNT, is_sorted=True),
        "density": listed(AMOUNT),
        "scale": POSITIVE,
        "posterior_nodes": listed(AMOUNT, is_sorted=True),
        "posterior_density": listed(POSITIVE),
        "tail_hazard": AMOUNT,
        "notes": listed(TEXT),
        "contradicts": listed(FLAG),
    },
}
