"""Simulated tests with covariates, whose truth is known."""

import zlib
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from scipy import special, stats

Curve = Callable[..., Any]


class Draw(NamedTuple):
    values: Any
    covariate: Any
    options: dict[str, Any]  # Of `fastmix.fit`.
    non_null: Any
    lfdr: Any  # The true one; None where the null is not exact.


@dataclass(frozen=True)
class Case:
    """`share` and `effect` are functions of the ranks u and v, in (0, 1), of two covariates.

    In a block, of a random length with this mean, the noise has a correlation of 0.7 and u is
    nearly the same. A mean below 1 is a share of the rows.
    `shown` gives the covariates that the method sees, and `tested` its values.
    """

    share: Curve
    effect: Curve = lambda u, v: 2.5
    blocks: float = 0
    shown: Curve = lambda u, v: np.exp(9 * u)
    tested: Curve | None = None
    upward: Curve = lambda u: 0.5  # The share of the effects that are positive.
    directional: bool = False

    def draw(self, name: str, n: int, repetition: int) -> Draw:
        rng = np.random.default_rng([zlib.crc32(name.encode()), n, repetition])
        u, noise = np.sort(rng.random(n)), rng.normal(size=n)
        if self.blocks:
            length = self.blocks if self.blocks >= 1 else self.blocks * n
            block = (rng.random(n) < 1 / length).cumsum()
            noise = 0.3**0.5 * noise + 0.7**0.5 * rng.normal(size=block[-1] + 1)[block]
        non_null, up = rng.random(n), rng.random(n) < self.upward(u)
        v = rng.random(n)
        share, effect = self.share(u, v) + 0 * u, self.effect(u, v)
        non_null = non_null < share
        z = noise + non_null * effect * np.where(up, 1, -1)
        covariate = self.shown(u, v)
        if self.tested is not None:
            return Draw(*self.tested(z, u, non_null, covariate, rng), non_null, None)
        ratio = self.upward(u) * np.exp(effect * z) + (1 - self.upward(u)) * np.exp(-effect * z)
        lfdr = (1 - share) / (1 - share + share * ratio * np.exp(-np.square(effect) / 2))
        if self.directional:
            return Draw(z, covariate, {"null": "normal", "directional": True}, non_null, lfdr)
        return Draw(two_sided(z), covariate, {"null": "pvalue"}, non_null, lfdr)


def two_sided(z: Any) -> Any:
    return 2 * special.ndtr(-np.abs(z))


def oracle(lfdr: Any, level: float) -> Any:
    """The longest list whose mean true local FDR is within the level."""
    order, called = lfdr.argsort(), np.zeros(len(lfdr), bool)
    called[order] = lfdr[order].cumsum() <= level * np.arange(1, len(lfdr) + 1)
    return called


def _pvalues(make: Curve) -> Curve:
    return lambda z, u, non_null, x, rng: (make(z, u, non_null, rng), x, {"null": "pvalue"})


def _binomial(z: Any, u: Any, non_null: Any, rng: Any) -> Any:
    """Exact tests of a half, on 1 to 150 reads."""
    reads = np.exp(5 * u).astype(int)
    found = rng.binomial(reads, np.where(non_null, 0.75, 0.5))
    return np.minimum(2 * stats.binom.cdf(np.minimum(found, reads - found), reads, 0.5), 1)


def _controls(ratio: float, drift: float, alternative: str = "greater") -> Curve:
    """The null's mean and spread change with u, for the controls too."""

    def tested(z: Any, u: Any, non_null: Any, x: Any, rng: Any) -> tuple[Any, Any, dict[str, Any]]:
        like = rng.integers(len(u), size=int(ratio * len(u)))
        z, controls = (
            drift * w + each * (1 + drift * w / 3)
            for each, w in ((z, u), (rng.normal(size=len(like)), u[like]))
        )
        options = {"control": controls, "control_covariate": x[like], "alternative": alternative}
        return z, x, options

    return tested


def _directed_controls(z: Any, u: Any, non_null: Any, x: Any, rng: Any) -> tuple[Any, Any, Any]:
    return (
        z,
        x,
        {"control": rng.normal(size=len(z)), "alternative": "two-sided", "directional": True},
    )


def _levels(count: int) -> Curve:
    return lambda u, v: np.char.add("level ", (u * count).astype(int).astype(str))


def _none(u: Any, v: Any) -> float:
    return 0.0


def _rising(u: Any, v: Any) -> Any:
    return 0.4 * u**3


def _up(u: Any) -> float:
    return 1.0


PANEL = {
    "no signal": Case(_none),
    "useless": Case(lambda u, v: 0.1, lambda u, v: 2.8),
    "share rises": Case(_rising),
    "power rises": Case(lambda u, v: 0.15, lambda u, v: 4 * u),
    "bump": Case(lambda u, v: 0.01 + 0.5 * np.exp(-(((u - 0.3) / 0.07) ** 2))),
    "sparse": Case(lambda u, v: 0.03 * np.exp(-8 * u), lambda u, v: 3.8),
    "blocks": Case(lambda u, v: 0.3 * u**3, lambda u, v: 2.8, 20),
    "blocks, no signal": Case(_none, blocks=20),
}
SHAPES = {
    "both ends": Case(lambda u, v: 0.4 * (2 * u - 1) ** 4),
    "step": Case(lambda u, v: np.where(u > 0.8, 0.4, 0.01)),
    "waves": Case(lambda u, v: 0.3 * np.sin(3 * np.pi * u) ** 4),
    "a third missing": Case(_rising, shown=lambda u, v: np.where(v < 1 / 3, np.nan, u)),
    "whole numbers": Case(_rising, shown=lambda u, v: np.floor(-3 * np.log1p(-u))),
    "4 categories": Case(lambda u, v: 0.02 + 0.3 * (u // 0.25 == 1), shown=_levels(4)),
    "30 categories": Case(lambda u, v: 0.02 + 0.3 * (u * 30 // 1 % 5 == 1), shown=_levels(30)),
    "4 categories, blocks": Case(lambda u, v: 0.1 * (u < 0.25), blocks=20, shown=_levels(4)),
    "30 categories, blocks": Case(lambda u, v: 0.2 * (u < 0.1), blocks=20, shown=_levels(30)),
    "30 categories, blocks, no signal": Case(_none, blocks=20, shown=_levels(30)),
    "long blocks": Case(lambda u, v: 0.01, lambda u, v: 4.0, 0.02),
    "long blocks, no signal": Case(_none, blocks=0.02),
    "two covariates": Case(lambda u, v: 0.6 * (u * v) ** 2, shown=lambda u, v: [u, v]),
    "two, one useless": Case(_rising, shown=lambda u, v: [u, v]),
    "two, blocks, no signal": Case(_none, blocks=20, shown=lambda u, v: [u, v]),
    "number and category": Case(
        lambda u, v: 0.5 * u**2 * (v < 0.5), shown=lambda u, v: [u, _levels(2)(v, u)]
    ),
}
DIRECTED = {
    "all up": Case(lambda u, v: 0.1, shown=lambda u, v: None, upward=_up, directional=True),
    "up and down": Case(lambda u, v: 0.1, shown=lambda u, v: None, directional=True),
    "up, with a covariate": Case(_rising, upward=_up, directional=True),
    "the side varies": Case(lambda u, v: 0.15, upward=lambda u: u, directional=True),
    "either side, blocks, no signal": Case(
        _none, blocks=20, shown=lambda u, v: None, directional=True
    ),
    "up, blocks": Case(
        lambda u, v: 0.03, blocks=20, shown=lambda u, v: None, upward=_up, directional=True
    ),
}
_NARROW = _pvalues(lambda z, u, non_null, rng: two_sided(z * np.minimum(0.3 + 1.5 * u, 1)))
IMPERFECT = {
    "conservative low counts": Case(_rising, tested=_NARROW),
    "conservative, no signal": Case(_none, tested=_NARROW),
    "conservative, weak signal": Case(lambda u, v: 0.7 * u, lambda u, v: 1.5, tested=_NARROW),
    "exact binomial": Case(lambda u, v: 0.15, tested=_pvalues(_binomial)),
    "spike at 1": Case(
        _rising,
        tested=_pvalues(lambda z, u, _, rng: np.where(rng.random(len(u)) > 2 * u, 1, two_sided(z))),
    ),
    "rounded to 0.01": Case(_rising, tested=_pvalues(lambda z, *_: two_sided(z).round(2))),
    "permutations, b / 200": Case(
        _rising, tested=_pvalues(lambda z, u, _, rng: rng.binomial(200, two_sided(z)) / 200)
    ),
    "controls": Case(_rising, tested=_controls(1, 0), upward=_up),
    "few controls": Case(_rising, tested=_controls(0.2, 0), upward=_up),
    "controls that drift": Case(lambda u, v: 0.1, tested=_controls(1, 2), upward=_up),
    "controls that drift, two-sided": Case(_rising, tested=_controls(1, 2, "two-sided")),
    "controls that drift, no signal": Case(_none, tested=_controls(1, 2)),
    "controls by category, blocks, no signal": Case(
        _none, blocks=20, shown=_levels(4), tested=_controls(1, 1)
    ),
    "controls by category, blocks": Case(
        lambda u, v: 0.2 * (u < 0.25),
        blocks=20,
        shown=_levels(4),
        tested=_controls(1, 0),
        upward=_up,
    ),
    "controls, one side": Case(
        lambda u, v: 0.1, shown=lambda u, v: None, tested=_directed_controls, upward=_up
    ),
    "controls by category": Case(_rising, shown=_levels(4), tested=_controls(1, 1), upward=_up),
}
CASES = PANEL | SHAPES | DIRECTED | IMPERFECT
