"""fastmix beside R's qvalue, fdrtool and locfdr, whose results `make.R` stored here."""

from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

import fastmix

HERE = Path(__file__).parent
FITS = pd.read_csv(HERE / "fits.csv", index_col=["design", "peer"])
NULLS = {"balanced": "normal", "lopsided": "normal", "wide": "empirical"}
STORED_DIGITS = 1e-7

known_null = pytest.mark.parametrize("design", ["balanced", "lopsided"])
every_peer = pytest.mark.parametrize(("design", "peer"), list(FITS.index))


@cache
def rows(design):
    return pd.read_csv(HERE / f"{design}.csv.gz")


def scores(design, **options):
    z = rows(design).z
    return fastmix.fit(z, null=NULLS[design], **options).score(z)


@known_null
def test_a_pi0_of_one_gives_p_adjust(design):
    assert_allclose(scores(design, pi0=1).qvalue, rows(design).bh, rtol=STORED_DIGITS)


@known_null
def test_the_pi0_of_qvalue_gives_its_qvalues(design):
    found = scores(design, pi0=FITS.pi0[design, "qvalue"]).qvalue
    assert_allclose(found, rows(design).qvalue_q, rtol=STORED_DIGITS)


@known_null
def test_the_default_finds_about_as_many_as_qvalue(design):
    found, table = (scores(design).qvalue <= 0.05).sum(), rows(design)
    assert found >= (table.bh <= 0.05).sum()
    assert found == pytest.approx((table.qvalue_q <= 0.05).sum(), rel=0.05)


@every_peer
def test_the_null_share_is_near_the_peers_or_nearer_the_truth(design, peer):
    ours, theirs = fastmix.fit(rows(design).z, null=NULLS[design]).pi0, FITS.loc[design, peer]
    is_nearer = abs(ours - theirs.true_pi0) < abs(theirs.pi0 - theirs.true_pi0)
    assert is_nearer or ours == pytest.approx(theirs.pi0, abs=0.02)


@every_peer
def test_the_local_fdr_is_about_as_near_the_truth_as_the_peers(design, peer):
    """One sample cannot rank close methods, hence the margin; bench/accuracy.py does that."""
    table = rows(design)
    ours, theirs = (
        np.abs(lfdr - table.true_lfdr).mean()
        for lfdr in (scores(design).lfdr, table[f"{peer}_lfdr"])
    )
    assert ours < theirs + 0.01


def test_the_empirical_null_is_within_two_of_locfdrs_errors():
    null, theirs = fastmix.fit(rows("wide").z, null="empirical").null, FITS.loc["wide", "locfdr"]
    assert null.mean == pytest.approx(theirs["mean"], abs=2 * theirs.mean_se)
    assert null.sd == pytest.approx(theirs.sd, abs=2 * theirs.sd_se)
