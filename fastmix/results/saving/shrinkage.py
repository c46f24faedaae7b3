"""Priors of effects, alone or by group, as rows of the table `shrinkage`."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np

from ...models.shrinkage.prior import Family, Prior
from ...passes.origin import NO_ORIGIN, Origin
from ...passes.selection import Selection
from ...tally.effects import LEVELS, EffectTally
from ..shrinkage import ShrinkageFit
from ..shrinkage_groups import ShrinkageFits
from .archive import require
from .labels import read_label, write_label
from .tables import Rows, Writer, note_columns, read_notes


def write_shrinkage(out: Writer, fitted: ShrinkageFit | ShrinkageFits) -> dict[str, Any]:
    if isinstance(fitted, ShrinkageFit):
        _write_fit(out, fitted)
        return {"kind": "shrinkage"}
    for fit in fitted.values():
        _write_fit(out, fit)
    failures = [[write_label(group), why] for group, why in fitted.failures.items()]
    return {"kind": "shrinkage", "groups": list(map(write_label, fitted)), "failures": failures}


def _write_fit(out: Writer, fit: ShrinkageFit) -> None:
    tally, prior = fit.tally, fit.prior
    out.add(
        "shrinkage",
        z_bits=tally.bits[0],
        se_bits=tally.bits[1],
        keys=tally.keys,
        counts=tally.sums[0],
        z_sums=tally.sums[1],
        se_sums=tally.sums[2],
        missing=tally.missing,
        unusable=tally.unusable,
        inverse_df=tally.inverse_df,
        n_excluded=fit.n_excluded,
        df=fit.df,
        typical_se=prior.typical_se,
        families=[out.add("families", **vars(family)) for family in prior.families],
        floor=prior.floor,
        far=prior.far,
        **note_columns(fit.notes),
    )


def _read_family(row: Any) -> Family:
    is_match = len(row.weights) == len(row.means) == len(row.sds)
    is_match = is_match and 0 < len(row.knots) == len(row.shares)
    require(is_match and row.weights.sum() > 0, "a family of normals is incomplete")
    return Family(**row._asdict())


def _read_fit(
    row: Any, families: list[Family], selection: Selection, origin: Origin
) -> ShrinkageFit:
    sums, bits = (row.counts, row.z_sums, row.se_sums), (row.z_bits, row.se_bits)
    require(bits in LEVELS and all(0 < len(x) == len(row.keys) for x in sums), "cells are missing")
    lost = row.missing, row.unusable, row.inverse_df
    tally = EffectTally(row.keys, np.array(sums, float), bits, *lost)
    require(tally.is_sound(), "a cell is out of range")
    prior = Prior(row.typical_se, tuple(families[i] for i in row.families), row.floor, row.far)
    require(sum(f.weights.sum() for f in prior.families) < 1 + 1e-6, "the weights exceed 1")
    df = None if math.isnan(row.df) else row.df
    return ShrinkageFit(tally, prior, df, row.n_excluded, read_notes(row), selection, origin)


def read_shrinkage(
    header: Mapping[str, Any], tables: Rows, selection: Selection, origin: Origin
) -> ShrinkageFit | ShrinkageFits:
    require(selection.raw and selection.se is not None, "it names no standard errors")
    require(("groups" in header) == bool(selection.n_keys), "its groups do not match its columns")
    families = list(map(_read_family, tables["families"]))
    if "groups" not in header:
        [row] = tables["shrinkage"]
        return _read_fit(row, families, selection, origin)
    fits = {
        group: _read_fit(row, families, selection.within(group), NO_ORIGIN)
        for group, row in zip(map(read_label, header["groups"]), tables["shrinkage"], strict=True)
    }
    require(0 < len(fits) == len(tables["shrinkage"]), "a group is missing")
    failures = {read_label(group): str(why) for group, why in header["failures"]}
    return ShrinkageFits(fits, failures, selection, origin)
