import numpy as np
import pytest

from fastmix import InputError
from fastmix.datasets import published as datasets


@pytest.mark.parametrize(
    ("table", "n", "m"),
    [
        (datasets.grain(), 94, 94),
        (datasets.malaria("wet"), 251, 94),
        (datasets.malaria("dry"), 245, 121),
    ],
)
def test_tables_add_up_to_the_published_totals(table, n, m):
    assert (table.counts.sum(), table.control_counts.sum()) == (n, m)
    assert (np.diff(table.levels) > 0).all()


def test_faithful_has_the_summary_that_r_prints():
    waiting = datasets.faithful()
    assert len(waiting) == 272
    assert waiting.mean() == pytest.approx(70.89706)
    assert np.quantile(waiting, [0, 0.25, 0.5, 0.75, 1]).tolist() == [43, 58, 76, 82, 96]


def test_faithful_is_in_its_original_order(shared_data):
    waiting = np.loadtxt(shared_data / "faithful.csv", delimiter=",", skiprows=1, usecols=2)
    np.testing.assert_array_equal(datasets.faithful(), waiting)


def test_an_unknown_season_is_refused():
    with pytest.raises(InputError, match="'wet' or 'dry'"):
        datasets.malaria("spring")
