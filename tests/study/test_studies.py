import numpy as np
import pandas as pd
import pytest
from distributed import Client
from scipy import stats

import fastmix
from fastmix import InputError
from fastmix.study import Model, estimation_study, influence_study, ks_study
from fastmix.study.trials import Design

SMALL = {"models": ["M2", "M4"], "pi1": 0.5, "sizes": 40, "repetitions": 55, "rng": 1}


def frame(table):
    return pd.DataFrame(table.columns)


def test_samples_follow_the_model():
    (setting,) = Design.of("M2", 0.2, [(300, 500)], "cdf", False, 1).settings
    samples = setting.draw(0, range(20))
    test, is_signal, control = (
        np.concatenate([getattr(sample, part) for sample in samples])
        for part in ("test", "is_signal", "control")
    )
    assert (len(control), len(test)) == (6000, 10_000)
    assert is_signal.mean() == pytest.approx(0.2, abs=0.012)
    for normal in (control, test[~is_signal], test[is_signal] - 5):
        assert stats.kstest(normal, "norm").pvalue > 0.001


@pytest.mark.parametrize("literal", [False, True])
@pytest.mark.parametrize("method", ["cdf", "multinomial", "mle", "mhde"])
def test_summaries_are_those_of_the_public_fit(method, literal):
    design = ("M2", 0.3, 80, method, literal, 5)
    table = estimation_study(
        **dict(
            zip(
                ("models", "pi1", "sizes", "methods", "literal", "repetitions"), design, strict=True
            )
        ),
        rng=3,
    )
    entropy = int(np.random.default_rng(3).integers(1 << 63))
    errors, wrong = [], []
    for sample in Design.of(*design).settings[0].draw(entropy, range(5)):
        fit = fastmix.fit(
            sample.test,
            control=sample.control,
            alternative="greater",
            method=method,
            literal=literal,
        )
        errors.append(fit.pi1 - 0.3)
        wrong.append(fit.classify(sample.test) != sample.is_signal)
    assert table["bias"][0] == pytest.approx(np.mean(errors))
    assert table["mse"][0] == pytest.approx(np.mean(np.square(errors)))
    assert table["misclassified"][0] == pytest.approx(np.mean(wrong), abs=0.003)


def test_a_two_cell_estimate_has_binomial_error():
    """It is 1 - 2 (share in the null's lower half), and 0.2 of the values lie there."""
    model = Model(stats.uniform(), stats.uniform(5))
    table = estimation_study(
        models=model, pi1=0.6, sizes=[(0, 100)], methods="multinomial:cells=2", rng=0,
        repetitions=600,
    )  # fmt: skip
    assert table["bias"][0] == pytest.approx(0, abs=0.01)
    assert table["mse"][0] == pytest.approx(4 * 0.2 * 0.8 / 100, rel=0.15)
    assert table["misclassified"][0] == pytest.approx(0.2, abs=0.01)  # The null's upper half.
    assert table["optimal"][0] == pytest.approx(0, abs=1e-9)


def test_only_the_mle_has_a_profile_interval():
    table = estimation_study(
        models="M4", pi1=0.5, sizes=100, interval="profile", repetitions=4, rng=0
    )
    assert table["with_interval"].tolist() == [0, 0, 1, 0]
    assert table["coverage"][2] >= 0.75


@pytest.mark.parametrize(("interval", "method"), [("wald", "mle"), ("bootstrap", "cdf")])
def test_coverage_follows_the_confidence_level(interval, method):
    table = estimation_study(
        models="norm()+norm(2)", pi1=0.5, sizes=400, methods=method, interval=interval,
        confidence_level=0.6, repetitions=100, rng=0,
    )  # fmt: skip
    assert table["with_interval"][0] > 0.95
    assert 0.45 < table["coverage"][0] < 0.85


def test_a_row_depends_on_the_seed_alone():
    whole = frame(estimation_study(**SMALL, threads=1))
    pd.testing.assert_frame_equal(
        frame(estimation_study(**SMALL, threads=3)), whole, check_exact=True
    )
    alone = frame(estimation_study(**SMALL | {"models": "M4"}, methods="mhde"))
    pd.testing.assert_frame_equal(alone, whole.tail(1).reset_index(drop=True), check_exact=True)
    assert (estimation_study(**SMALL | {"rng": 2})["bias"] != whole["bias"]).all()


def test_a_cluster_gives_the_same_table():
    options = SMALL | {"methods": ["cdf", "multinomial:cells=5"]}
    local = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with Client(**local, threads_per_worker=2) as client:
        table = estimation_study(**options, client=client)
    pd.testing.assert_frame_equal(
        frame(table), frame(estimation_study(**options)), check_exact=True
    )


def test_known_nulls_and_other_alternatives():
    models = ["norm()+norm(-5):less", "t(9)+t(9,6):two-sided"]
    table = estimation_study(models=models, pi1=0.4, sizes=[(0, 500)], repetitions=10, rng=0)
    assert np.abs(table["bias"]).max() < 0.1


def test_failed_fits_are_counted_and_explained():
    table = estimation_study(
        models="poisson(0.1)+poisson(1)", pi1=0.2, sizes=15, methods=["mle", "cdf"], rng=0,
        repetitions=40,
    )  # fmt: skip
    assert 0 < table["failed"][0] < 40
    assert np.isfinite(table["mse"]).all()
    assert "mle failed" in str(table)


def test_a_method_that_never_fits_leaves_the_others_their_rows():
    table = estimation_study(
        models="bernoulli(0.2)+bernoulli(0.9)", pi1=0.5, sizes=50, methods=["mle", "cdf"],
        repetitions=3, rng=0,
    )  # fmt: skip
    assert table["failed"].tolist() == [3, 0]
    assert np.isnan(table["mse"]).tolist() == [True, False]


def test_ks_tests_keep_their_size_and_have_power():
    table = ks_study(
        models=["M1", "norm()+norm(1,0.2)"], pi1=0.65, sizes=150, methods="mle", repetitions=25,
        n_resamples=39, rng=0,
    )  # fmt: skip
    size, power = table["reject_5"]
    assert size <= 0.2 and power >= 0.7
    assert (table["reject_1"] == 0).all()  # No p-value of 39 resamples is below 1 / 40.


def test_influence_of_a_value_that_enters_or_leaves_the_lower_half():
    """With two cells, pi1 = 1 - 2 (share in the lower half), where 1 / 4 of the values lie."""
    options = {"models": "uniform()+uniform(5)", "pi1": 0.5, "methods": "multinomial:cells=2"}
    table = influence_study(**options, outliers=[-9, 9], repetitions=400, rng=0)
    np.testing.assert_allclose(table["influence"], [-1.5, 0.5], atol=0.13)
    np.testing.assert_allclose(table["standard_error"], np.sqrt(0.75 / 400), rtol=0.15)
    table = influence_study(**options, outliers=[-9, 9], contaminate="control", rng=0)
    assert table["influence"][0] > 0 > table["influence"][1]


@pytest.mark.parametrize(
    ("study", "options", "message"),
    [
        (estimation_study, {"pi1": 1.5}, "between 0 and 1"),
        (estimation_study, {"pi1": []}, "pi1 is empty"),
        (estimation_study, {"sizes": 1}, "a size is"),
        (estimation_study, {"sizes": [(1, 2, 3)]}, "a size is"),
        (estimation_study, {"sizes": 10**30}, "a size is"),
        (estimation_study, {"repetitions": 0}, "repetitions must"),
        (estimation_study, {"repetitions": 10**12}, "limit of"),
        (estimation_study, {"methods": "em"}, "method must be"),
        (estimation_study, {"methods": "cdf:cells=3"}, "no option cells"),
        (estimation_study, {"methods": "multinomial:3"}, "write a method's options"),
        (estimation_study, {"methods": "multinomial:cells=1"}, "cells must be"),
        (estimation_study, {"methods": "cdf:alpha_min=low", "literal": True}, "alpha_min"),
        (estimation_study, {"interval": "exact"}, "interval must be"),
        (ks_study, {"methods": "cdf"}, "only 'mle' and 'mhde'"),
        (influence_study, {"outliers": [np.nan]}, "finite numbers"),
        (influence_study, {"contaminate": "both"}, "'test' or 'control'"),
        (influence_study, {"contaminate": "control", "sizes": [(0, 9)]}, "no controls"),
    ],
)
def test_bad_designs(study, options, message):
    with pytest.raises(InputError, match=message):
        study(**{"models": "M1", "repetitions": 2} | options)
