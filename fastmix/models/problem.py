"""What a dominance estimator is given, and what it returns."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, ClassVar

from ..base.resampling import Band, Interval, percentile_interval
from ..kernels.jit import Floats
from ..nulls import Alternative, Control, Null
from ..nulls.control import Decoys
from ..tally.bins import Tally

TRUSTED = 0.05  # Tests are built to be valid up to this p-value, whatever they do above it.
LARGE = 0.2  # Signal may peak at any p-value below this, and has only its flank above.


@dataclass(frozen=True, eq=False)
class Problem:
    """A sample from H = (1 - pi1) F + pi1 G, the null F, and the side on which G lies.

    Values are on the user's scale, and may be infinite. `seen` holds the real rows, if `test` also
    has stand-ins for unseen ones. The null's shape is not trusted above the p-value `pooled`, so
    estimators take all that lies there as one cell.
    """

    test: Tally
    null: Null
    alternative: Alternative
    seen: Tally | None = None
    pooled: float = 1.0

    @property
    def rows(self) -> Tally:
        return self.seen or self.test

    @property
    def control(self) -> Tally | None:
        """The sample from F, or None if F is known."""
        return self.null.tally if isinstance(self.null, Control) else None

    @property
    def decoys(self) -> Decoys | None:
        """The null, if the rows are the winners of a competition."""
        return self.null if isinstance(self.null, Decoys) else None

    @property
    def noise(self) -> float:
        """n / m: the variance that the controls add, relative to the statistics' own."""
        return self.test.n / self.control.n if self.control else 0.0

    @property
    def samples(self) -> list[Tally]:
        """The statistics, and then the controls if there are any."""
        return [self.test] if self.control is None else [self.test, self.control]


@dataclass(frozen=True, eq=False)
class Block:
    """The rows of one block: its statistics, and its controls if they come from the same table."""

    test: Tally
    control: Tally | None = None


@dataclass(frozen=True, eq=False)
class Refitter:
    """An estimator on fixed cells, so that a replicate's cost does not depend on n.

    The cells are those of `Tally.count_cells(edges)`. `refit(test)`, or `refit(test, control)`,
    takes counts with a row for each replicate. They may be fractional, and their totals may vary.
    It returns a row for each: the values of `names` (pi1 first; NaN if the refit failed), then
    the posterior at the points that were asked for. It must pickle.
    """

    edges: Floats
    refit: Callable[..., Floats]
    names: tuple[str, ...] = ("pi1",)
    batch: int = 64


class Estimate(ABC):
    """A fitted mixture. Subclasses are frozen dataclasses that hold no more than tallies."""

    pi1: float
    notes: tuple[str, ...]
    # What pi1 estimates, unless a model identifies all of it.
    target: ClassVar[str | None] = "the share that can be detected; the true share may be higher"

    @abstractmethod
    def null_ratio(self, x: Floats) -> Floats:
        """f(x) / h(x), at any values but NaN. The local FDR is min(1, pi0 times this)."""

    @abstractmethod
    def refitter(self, points: Floats) -> Refitter:
        """The same estimator for the bootstrap, with its posterior at `points`."""

    @property
    def parameters(self) -> Mapping[str, float]:
        """The estimates that get intervals, under the refitter's names."""
        return {"pi1": self.pi1}

    def interval(
        self, name: str, replicates: Mapping[str, Floats], confidence_level: float
    ) -> Interval:
        """The default interval of one of `parameters`, from all the refitter's columns."""
        return percentile_interval(replicates[name], confidence_level)

    def band(
        self, points: Floats, curves: Floats, interval: Interval, confidence_level: float
    ) -> Band:
        """The posterior's limits at `points`, from the replicates' `curves` and pi1's interval."""
        return Band.of(points, curves, confidence_level)

    def details(self) -> dict[str, Any]:
        """What the method adds to the summary, as JSON values."""
        return {}
