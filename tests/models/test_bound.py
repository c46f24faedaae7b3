import numpy as np
import pytest

from fastmix.base.errors import InputError
from fastmix.models.bound import lower_bound
from fastmix.models.problem import Problem
from fastmix.nulls import Control, parse_null
from fastmix.tally.bins import Tally


def draw(rng, n, m, pi1, alternative="greater", decimals=12):
    """Effects so large that the share is identifiable: the hardest case for the bound."""
    z = rng.normal(size=n) + (-9 if alternative == "less" else 9) * (rng.random(n) < pi1)
    null = Control(Tally.of(rng.normal(size=m).round(decimals))) if m else parse_null("normal")
    return Problem(Tally.of(z.round(decimals)), null, alternative)


@pytest.mark.parametrize("pi1", [0, 0.4])
@pytest.mark.parametrize(
    ("n", "m", "alternative", "decimals"),
    [
        (10, 0, "greater", 12),
        (1_000, 0, "two-sided", 12),
        (1_000, 20, "less", 12),
        (300, 300, "two-sided", 0),
    ],
)
def test_holds_at_its_level(n, m, alternative, decimals, pi1):
    rng = np.random.default_rng(0)
    bounds = [lower_bound(draw(rng, n, m, pi1, alternative, decimals), 0.8) for _ in range(300)]
    assert np.mean(np.array(bounds) > pi1) <= 0.2


@pytest.mark.parametrize("m", [0, 100_000])
def test_is_close_in_large_samples_and_falls_with_confidence(m):
    problem = draw(np.random.default_rng(0), 100_000, m, 0.1)
    assert 0.09 < lower_bound(problem, 0.999) < lower_bound(problem, 0.9) < 0.1


def test_bad_level():
    with pytest.raises(InputError, match="confidence_level"):
        lower_bound(draw(np.random.default_rng(0), 10, 0, 0), 95)
