import numpy as np
import pandas as pd
import pytest
from scipy import stats

import fastmix

Z = fastmix.simulate(2000, rng=0).z
FORMULA = r"$\nosuch{x}$"  # As mathtext it would fail when the axes are rendered.
TABLE = pd.DataFrame({"beta": Z, "se": 1.0, "n": 50, "P": stats.norm.sf(Z), FORMULA: Z})


@pytest.mark.parametrize(
    ("options", "kind", "label"),
    [
        ({"column": "BETA", "null": "normal"}, "histogram", "beta"),
        ({"column": "beta", "se": "se", "null": "normal"}, "lfdr", "beta / se"),
        ({"column": "beta", "se": "se", "df": "n", "null": "t"}, "lfdr", "z-score of beta / se"),
        ({"column": "P", "null": "pvalue"}, "histogram", "p-value (P)"),
        ({"column": "P", "null": "pvalue"}, "lfdr", "\N{MINUS SIGN}log₁₀ p (P)"),
        ({"column": FORMULA, "null": "normal"}, "histogram", FORMULA),
    ],
)
def test_dominance_plots(ax, options, kind, label):
    assert fastmix.fit(TABLE, **options).plot(ax, kind).get_xlabel() == label


def test_arrays_have_no_name(ax):
    assert fastmix.fit(Z, se=np.ones(2000), null="normal").plot(ax).get_xlabel() == "Statistic"
    assert fastmix.fit_location(fastmix.datasets.faithful()).plot(ax).get_xlabel() == "Value"


@pytest.mark.parametrize(
    ("name", "shown"),
    [(FORMULA, FORMULA), ("a\nb", r"a\nb"), ("x" * 500, "x" * 39 + "\N{HORIZONTAL ELLIPSIS}")],
    ids=["formula", "two lines", "long"],
)
def test_location_plots(ax, name, shown):
    fit = fastmix.fit_location(pd.DataFrame({name: fastmix.datasets.faithful()}), column=name)
    assert fit.plot(ax).get_xlabel() == shown
    assert f"of {shown} from" in fit.plot(ax, "pdf").get_xlabel()
