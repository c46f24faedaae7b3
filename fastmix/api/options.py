"""The keywords of `fit` and `score`, for type checkers and for the command."""

from collections.abc import Callable, Mapping
from typing import Any, TypedDict

from ..base.names import Names


class FitOptions(TypedDict, total=False):
    """Each is a field of `Selection` or of an estimator, or is read by `Analysis`.

    `column`, `by` and `method` are not here, since they decide the type of the result.
    """

    se: Any
    df: Any
    counts: Any
    where: Names
    block: Any
    covariate: Any
    compete: Any
    encoding: str
    sheet: str | int | None

    null: Any
    alternative: str | None
    control: Any
    control_column: str | None
    control_counts: Any
    control_covariate: Any
    control_where: Names
    control_sheet: str | int | None
    shared_controls: bool
    directional: bool
    pi0: float | None
    n_tests: int | Mapping[Any, int] | None

    literal: bool
    alpha_min: float | None
    monotone: bool | None
    cells: int | None
    tilt: str | None
    transform: str | Callable[..., Any] | None

    strict: bool
    threads: int | None
    client: Any
