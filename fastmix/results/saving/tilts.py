"""A fitted tilt. Its grid, which only intervals and tests use, is laid again on the saved scale."""

from dataclasses import dataclass
from typing import Any

from ...base.errors import InputError
from ...models.problem import Problem
from ...models.tilt.curve import TiltCurve
from ...models.tilt.estimate import TiltEstimate
from ...models.tilt.mhde import HellingerModel
from ...models.tilt.model import Solution, TiltModel
from ...models.tilt.scale import TRANSFORMS, Scale
from ..tilt import TiltFit
from .archive import require
from .mixtures import SavedFit
from .tables import Rows, Writer

NORMAL_SCORE = "normal score"


@dataclass(frozen=True, eq=False, repr=False)
class SavedTiltFit(TiltFit, SavedFit):
    """A `TiltFit` that `fastmix.load` read."""


def transform_name(function: Any) -> str:
    for name, known in TRANSFORMS.items():
        if function is known:
            return name
    raise InputError(
        "a fit with a function as its transform cannot be saved, as a file holds no code; "
        f"use one of {', '.join(TRANSFORMS)}, or transform the data first"
    )


def write_tilt(out: Writer, estimate: Any) -> None:
    scale, solution = estimate.scale, estimate.solution
    is_own = scale.transform == estimate.problem.null.z
    out.add(
        "tilt",
        transform=NORMAL_SCORE if is_own else transform_name(scale.transform),
        centre=scale.centre,
        unit=scale.unit,
        is_even=scale.folded,
        null_median=scale.median,
        is_rising=scale.rising,
        curve=_write_curve(out, solution.raw),
        mle_curve=_write_curve(out, solution.likeliest),
        likelihood_ratio=solution.likelihood_ratio,
        is_evident=solution.evident,
        far_only=solution.far_only,
        alpha=estimate.alpha,
        beta=estimate.beta,
        gamma=estimate.gamma,
    )


def _write_curve(out: Writer, curve: TiltCurve) -> int:
    shape = {"a": curve.a, "b": curve.b, "beta": curve.beta, "gamma": curve.gamma}
    return out.add("curves", **shape, is_even=curve.folded, step_at=curve.cut)


def read_tilt(tables: Rows, index: int, pi1: float, problem: Problem, method: Any) -> TiltEstimate:
    row = tables["tilt"][index]
    require(row.unit != 0, "a tilt has no scale")
    transform = problem.null.z if row.transform == NORMAL_SCORE else TRANSFORMS[row.transform]
    scale = Scale(transform, row.centre, row.unit, row.is_even, row.null_median, row.is_rising)
    model = TiltModel.on(scale, problem, bool(method.literal), method.tilt)
    raw, likeliest = (
        TiltCurve(c.a, c.b, c.beta, c.gamma, c.is_even, c.step_at)
        for c in (tables["curves"][row.curve], tables["curves"][row.mle_curve])
    )
    solution = Solution(raw, likeliest, row.likelihood_ratio, row.is_evident, row.far_only)
    model = HellingerModel.like(model) if method.name == "mhde" else model
    return TiltEstimate(problem, model, scale, solution, pi1, row.alpha, row.beta, row.gamma)
