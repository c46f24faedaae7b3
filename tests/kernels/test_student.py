import numpy as np
from scipy import special

from fastmix.kernels import student


def run(kernel, t, df):
    t, df = (np.ascontiguousarray(x, float).ravel() for x in np.broadcast_arrays(t, df))
    kernel(t, df, out := np.empty(len(t)))
    return t, df, out


def test_tails_of_few_degrees_of_freedom():
    sizes = np.concatenate([[0], np.geomspace(1e-3, 1e12, 300), np.linspace(0.5, 3, 100)])
    t, df, found = run(student.tails, np.append(sizes, -sizes)[:, None], np.linspace(0.5, 20, 40))
    np.testing.assert_allclose(found, special.stdtr(df, -np.abs(t)), rtol=1e-12)


def test_far_tails_of_many_degrees_of_freedom():
    df = np.geomspace(20, 1000, 50)
    t, df, found = run(student.tails, np.sqrt(df * np.linspace(1, 2.5, 30)[:, None]), df)
    np.testing.assert_allclose(found, special.stdtr(df, -t), rtol=1e-12)


def test_the_tail_of_one_degree_of_freedom_is_cauchys():
    t, _, found = run(student.tails, np.geomspace(1e-12, 1e100, 200), 1)
    np.testing.assert_allclose(found, np.arctan(1 / t) / np.pi, rtol=1e-13)


def test_what_is_out_of_range_is_left_to_the_caller():
    cases = [(np.nan, 5), (1, np.nan), (np.inf, 5), (1e200, 1), (1e40, 19), (2, 0.01), (99, 5000)]
    assert np.isnan(run(student.tails, *np.transpose(cases))[2]).all()


def test_the_series_gives_the_same_tails():
    df = np.geomspace(20, 1000, 40)
    t, df, z = run(student.series_scores, np.sqrt(df * np.linspace(0, 1, 50)[:, None]), df)
    np.testing.assert_allclose(z, -special.ndtri(special.stdtr(df, -t)), rtol=1e-8, atol=1e-15)
    z = run(student.series_scores, [np.nan, 2, -3], [30, np.nan, np.inf])[2]
    np.testing.assert_allclose(z, [np.nan, np.nan, 3], rtol=1e-14)
