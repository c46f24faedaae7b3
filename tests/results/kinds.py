"""A fit of each kind, on simulated data.

`python -m tests.results.kinds` saves those that have no file in saved/ yet, with their scores.
A file that is there stands for users' files, so it is never written again.
"""

import json
from pathlib import Path

import numpy as np
import pyarrow as pa
from scipy import special, stats

import fastmix
from fastmix import fit, fit_location

FOLDER = Path(__file__).with_name("saved")


def z(n=150, seed=0):
    return np.random.default_rng(seed).normal(size=n) + 3.0 * (np.arange(n) % 5 == 0)


def p(n=150):
    return special.ndtr(-z(n))


def controls(n=120):
    return np.random.default_rng(1).normal(size=n)


def table(n=180):
    rows = np.arange(n)
    return pa.table(
        {
            "x": z(n),
            "se": 1 + rows % 3 / 10,
            "df": 5 + rows % 7,
            "tissue": np.where(rows == 0, "alone", np.array(["liver", "lung"])[rows % 2]),
            "batch": rows // 2 % 2,
            "chromosome": rows // 7 % 4,
            "decoy": (rows % 5 == 1) | (rows % 5 == 2),
        }
    )


def strata(n=900):
    rows = np.arange(n)
    x = controls(n) + 3.5 * (rows % 3 == 0) * (rows > n / 2) * (rows % 4 > 0)
    kind, decoy = np.where(rows % 4, "gene", "other"), rows % 3 == 1
    return pa.table(
        {"x": x, "drifting": x + rows / 300, "size": rows, "kind": kind, "decoy": decoy}
    )


def clusters(n=120):
    return controls(n) + 6.0 * (np.arange(n) % 3 == 0)


def binned():
    """More distinct values than a tally keeps apart."""
    return np.append(p(), np.random.default_rng(2).uniform(0.99, 1, 33_000))


SAMPLED = {"control": controls(), "alternative": "greater"}
KINDS = {
    "normal": lambda: fit(np.append(z(), [np.nan, np.inf]), null="normal"),
    "t": lambda: fit(z(), null="t:9", alternative="greater", monotone=False),
    "t_by_row": lambda: fit(table(), column="x", se="se", null="t", df="df", where="batch=1"),
    "chi2": lambda: fit(z() ** 2, null="chi2:1"),
    "f": lambda: fit(z() ** 2, null="f:1,30"),
    "neglog10p": lambda: fit(-np.log10(p()), null="neglog10p"),
    "rounded": lambda: fit(p(2000).round(2), null="pvalue"),
    "binned": lambda: fit(binned(), null="pvalue"),
    "empirical": lambda: fit(1.2 * controls(400) + 0.1, null="empirical"),
    "empirical_rounded": lambda: fit(controls(3000).round(1), null="empirical"),
    "absolute": lambda: fit(np.abs(z()), null="normal"),
    "truncated": lambda: fit(np.linspace(1e-6, 0.7, 200), null="pvalue"),
    "refused": lambda: fit(np.linspace(1e-6, 0.04, 100), null="pvalue"),
    "controls": lambda: fit(z(), **SAMPLED),
    "scipy": lambda: fit(z(), null=stats.truncnorm(-5, np.inf, scale=1.1), alternative="greater"),
    "scipy_discrete": lambda: fit(
        (z() + 3).round().clip(0), null=stats.poisson(3), alternative="greater"
    ),
    "n_tests": lambda: fit(np.sort(p())[:20], null="pvalue", n_tests=150),
    "fixed_pi0": lambda: fit(p(), null="pvalue", pi0=0.9),
    "blocks": lambda: fit(
        table(), column="x", block="chromosome", control_where="decoy=true", alternative="greater"
    ),
    "cdf_literal": lambda: fit(z(), literal=True, alpha_min=0.1, **SAMPLED),
    "cdf_literal_known": lambda: fit(z(), null="normal", literal=True),
    "multinomial": lambda: fit(z(), null="normal", method="multinomial"),
    "multinomial_literal": lambda: fit(z(), method="multinomial", literal=True, cells=5, **SAMPLED),
    "mle": lambda: fit(z(), null="normal", method="mle"),
    "mle_literal": lambda: fit(z(), method="mle", literal=True, tilt="quadratic", **SAMPLED),
    "mhde": lambda: fit(z() ** 2, null="chi2:1", method="mhde", transform="sqrt"),
    "mhde_literal": lambda: fit(z(), method="mhde", literal=True, **SAMPLED),
    "groups": lambda: fit(table(), column="x", by=["tissue", "batch"], **SAMPLED),
    "pooled_groups": lambda: fit(
        np.append(z(90), np.abs(z(120, 1))), null="normal", by=np.arange(210).clip(max=90) // 30
    ),
    "covariate": lambda: fit(strata(), column="x", null="normal", covariate=["size", "kind"]),
    "covariate_controls": lambda: fit(
        strata(),
        column="drifting",
        covariate="size",
        control_where="decoy=true",
        alternative="greater",
    ),
    "covariate_groups": lambda: fit(
        strata(), column="x", null="normal", covariate="size", by="kind"
    ),
    "directional": lambda: fit(z(400), null="normal", directional=True),
    "location": lambda: fit_location(np.append(clusters(), np.arange(11) + 1e4), min_weight=0.2),
    "location_auto": lambda: fit_location(clusters().round(), "auto", polish=True),
    "location_literal": lambda: fit_location(clusters(60), literal=True),
}


def scores(fitted, x=None):
    """Of fitted values, of values between them, and of those far outside."""
    if isinstance(fitted, fastmix.GroupFits):
        found = {str(group): scores(one, x) for group, one in fitted.items()}
        if fitted.pools and fitted.selection.by == ("(array)",) and x is None:
            by = np.repeat(list(fitted), 3)
            overall = fitted.score(np.resize([0.4, 2.5, 4], len(by)), by=by).qvalue_overall
            found["qvalue_overall"] = overall.tolist()
        return found
    if x is None:
        seen = fitted.tally.low[np.linspace(0, len(fitted.tally.low) - 1, 5).astype(int)]
        x = np.concatenate([seen[np.isfinite(seen)], [1e-9, 0.013, 0.4, 2.5, 9, -0.7, -3.1]])
    if isinstance(fitted, fastmix.LocationFit):
        return {"posterior": fitted.posterior(x)[:, 0].tolist(), "pdf": fitted.pdf(x).tolist()}
    if fitted.refusal:
        return {"refusal": fitted.refusal}
    given = {"se": fitted.selection.se and 1.5, "df": fitted.selection.df and 8}
    beside = {"size": np.linspace(0, 900, len(x)), "kind": np.resize(["gene", "new"], len(x))}
    given["covariate"] = [beside[name] for name in fitted.selection.covariate] or None
    found = fitted.score(np.clip(x, *fitted.null.valid_range), **given)
    return {name: found[name].tolist() for name in ("pvalue", "qvalue", "lfdr")}


if __name__ == "__main__":
    for name, make in KINDS.items():
        if not (path := FOLDER / f"{name}.npz").exists():
            fitted = make()
            fitted.save(path)
            expected = {"scores": scores(fitted), "summary": fitted.to_dict()}
            path.with_suffix(".json").write_text(json.dumps(expected) + "\n")
