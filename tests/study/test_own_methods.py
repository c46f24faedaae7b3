"""Storey's baseline and the user's own functions, among a study's methods."""

from functools import partial
from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

import fastmix
from fastmix import InputError
from fastmix.study import estimation_study, influence_study, ks_study

DESIGN = {"models": "M2", "pi1": 0.3, "sizes": [(0, 200)], "repetitions": 10, "rng": 0}
study = partial(estimation_study, **DESIGN)


@pytest.mark.parametrize(("method", "cut"), [("storey", 0.5), ("storey:lambda=0.2", 0.2)])
def test_storey_has_its_theoretical_bias_and_variance(method, cut):
    table = study(models="M1", sizes=[(0, 1000)], methods=method, repetitions=1000)
    above = 0.7 * (1 - cut) + 0.3 * stats.norm.cdf(stats.norm.isf(cut) - 1)
    bias, variance = 0.7 - above / (1 - cut), above * (1 - above) / 1000 / (1 - cut) ** 2
    assert table["bias"][0] == pytest.approx(bias, abs=0.003)
    assert table["mse"][0] == pytest.approx(bias**2 + variance, rel=0.1)


def test_functions_get_their_own_copy_of_the_same_sample():
    seen = {}

    def of_pvalues(p, option=1):
        seen["p"] = p
        return 0.5

    def of_samples(statistics, controls):
        seen["counted"] = (1 + (controls >= statistics[:, None]).sum(axis=1)) / 31
        statistics[:] = controls[:] = 0
        return 0.25

    table = study(sizes=[(30, 50)], methods=[of_samples, of_pvalues], repetitions=1)
    assert seen["p"].tolist() == seen["counted"].tolist()
    assert table["bias"] == pytest.approx([-0.05, 0.2])
    assert np.isnan([table["misclassified"], table["coverage"]]).all()


def test_names_and_threads():
    methods = [lambda p: (p < 0.01).mean(), lambda p: (p < 0.1).mean(), "storey", "storey"]
    one, three = (study(methods=methods, repetitions=120, threads=n) for n in (1, 3))
    assert one["method"].tolist() == ["lambda", "lambda_2", "storey"]
    assert repr(one) == repr(three)
    assert study(methods={"a": "storey", "b": methods[0]})["method"].tolist() == ["a", "b"]


def test_results_with_an_lfdr_and_an_interval():
    def bayes(x, controls):
        lfdr = 0.7 / (0.7 + 0.3 * np.exp(5 * x - 12.5))
        return {"pi0": 0.7, "lfdr": lfdr, "confidence_interval": (0.2, 0.4)}

    def amiss(p):
        return SimpleNamespace(pi1=0.6, confidence_interval=np.array([0.5, 0.7]))

    table = study(methods=[bayes, amiss], sizes=[(0, 10_000)])
    assert table["bias"] == pytest.approx([0, 0.3])
    assert table["coverage"].tolist() == [1, 0]
    assert table["misclassified"][0] == pytest.approx(table["optimal"][0], abs=0.001)


def test_a_fit_is_an_answer():
    table = study(methods=["mle", lambda p: fastmix.fit(p, null="pvalue", method="mle")])
    assert table["bias"][1] == pytest.approx(table["bias"][0], abs=1e-3)
    assert table["misclassified"][1] == pytest.approx(table["misclassified"][0], abs=1e-3)
    transformed = study(methods=lambda p: fastmix.fit(stats.norm.isf(p), null="normal"))
    assert np.isnan(transformed["misclassified"][0]) and abs(transformed["bias"][0]) < 0.05


@pytest.mark.parametrize("level", [0.5, 0.9])
def test_the_bootstrap_covers_at_its_level(level):
    options = {"interval": "bootstrap", "confidence_level": level, "n_resamples": 60}
    table = study(methods=lambda x, _: (x > 2.5).mean(), repetitions=150, threads=1, **options)
    assert table["coverage"][0] == pytest.approx(level, abs=0.1)


def test_influence_on_a_share_is_one_value():
    table = influence_study(**DESIGN, methods=lambda x, _: (x > 20).mean(), outliers=[0, 30])
    assert table["influence"] == pytest.approx([0, 1])


def test_refused_samples_are_counted_and_explained():
    def picky(p):
        if p[0] < 0.01:
            raise ValueError("no convergence")
        return 0.3

    table = study(methods=[picky, lambda p: np.nan if p[0] < 0.01 else 0.3], repetitions=40)
    assert 0 < table["failed"][0] == table["failed"][1] < 40
    assert "picky failed: ValueError: no convergence" in repr(table)
    assert "lambda failed: its estimate is NaN" in repr(table)


@pytest.mark.parametrize(
    ("method", "message"),
    [
        (lambda p: p.men(), "the method lambda raised AttributeError"),
        (lambda p: None, "must return pi1.* not a NoneType"),
        (lambda p: p, "not a ndarray"),
        (lambda p: "0.3", "not a str"),
        (lambda p: 30, "pi1 must be from 0 to 1, not 30"),
        (lambda p: {"pi0": 1.2}, "pi0 must be from 0 to 1"),
        (lambda p: {"pi1": 0.3, "lfdr": p[:5]}, "each of the 200 statistics"),
        (lambda p: {"pi1": 0.3, "lfdr": p * np.nan}, "lfdr must be"),
        (lambda p: {"pi1": 0.3, "confidence_interval": (0.4, 0.2)}, "the low and the high"),
        (lambda a, b, c: 0.3, r"but takes \(a, b, c\)"),
        ("storey:lambda=1", "lambda, from 0 to below 1"),
        ("storey:cells=3", "one option"),
        (0.3, "or a function"),
    ],
)
def test_nonsense_stops_the_study(method, message):
    with pytest.raises(InputError, match=message):
        study(methods=["storey", method], repetitions=120, threads=2)


def test_a_function_has_no_model_to_test():
    with pytest.raises(InputError, match="only 'mle' and 'mhde'"):
        ks_study(methods=lambda p: 0.3)
