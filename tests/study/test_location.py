import pytest
from scipy import stats

from fastmix import InputError
from fastmix.study.location import location_study


def test_heavy_tails_defeat_only_the_normal_fit():
    table = location_study(models=["normal", "t2"], sizes=10_000, repetitions=4, rng=0, threads=1)
    defeated = (table["model"] == "t2") & (table["method"] == "normal")
    assert len(table) == 18
    assert table["rmse"][~defeated].max() < 0.2 < table["rmse"][defeated].min()


def test_own_designs_coverage_and_threads():
    design = {"models": stats.uniform(-1, 2), "locations": [5, 0], "weights": [0.8, 0.2]}
    options = {"sizes": 60, "methods": "symmetric", "repetitions": 12, "n_resamples": 20, "rng": 0}
    one, three = (location_study(**design, **options, threads=threads) for threads in (1, 3))
    assert one.to_dict() == three.to_dict()
    assert one["truth"].tolist() == [0, 5, 0.2]
    assert one["coverage"].min() > 0.7


@pytest.mark.parametrize(
    "options",
    [{"models": "M1"}, {"sizes": [(5, 5)]}, {"methods": "cdf"}, {"repetitions": 0}, {"weights": 1}],
)
def test_bad_input(options):
    with pytest.raises(InputError):
        location_study(**options)


def test_failures_are_counted_and_explained():
    table = location_study(models=stats.randint(0, 1), sizes=9, methods="normal", repetitions=2)
    assert table["failed"].tolist() == [2, 2, 2]
    assert "needs at least 3 distinct values" in table.notes[0]
