"""The scores of an array of statistics."""

from ..kernels.jit import Floats


class Scores(dict[str, Floats]):
    """One value for each statistic; NaN where the statistic is missing.

    It is also a dictionary of columns, so `pandas.DataFrame(scores)` works.
    """

    def __init__(self, pvalue: Floats, qvalue: Floats, lfdr: Floats, posterior: Floats) -> None:
        super().__init__(pvalue=pvalue, qvalue=qvalue, lfdr=lfdr, posterior=posterior)

    @property
    def pvalue(self) -> Floats:
        """The chance of a null statistic at least as extreme."""
        return self["pvalue"]

    @property
    def qvalue(self) -> Floats:
        """The lowest false discovery rate at which the row is called."""
        return self["qvalue"]

    @property
    def lfdr(self) -> Floats:
        """The local false discovery rate: the probability that the row is null."""
        return self["lfdr"]

    @property
    def posterior(self) -> Floats:
        """The probability that it is not, 1 - lfdr."""
        return self["posterior"]

    @property
    def qvalue_overall(self) -> Floats:
        """With `by`: the q-value among the rows of all the groups."""
        if "qvalue_overall" not in self:
            raise AttributeError(
                "only the scores of all groups of a fit with by have qvalue_overall"
            )
        return self["qvalue_overall"]
