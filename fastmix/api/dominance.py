"""`fit` and `score`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, Unpack, overload

from numpy.typing import ArrayLike

from ..base.errors import InputError
from ..base.keywords import checked_keywords
from ..base.names import Names
from ..results.annotating import OutputOptions, Path
from ..results.fit import Fit
from ..results.groups import GroupFits
from .job import analyse
from .options import FitOptions

if TYPE_CHECKING:
    from ..results.tilt import TiltFit

Tilted = Literal["mle", "mhde"]
Groups = str | Sequence[Any] | ArrayLike


class ScoreOptions(FitOptions, OutputOptions, total=False):
    pass


@overload
def fit(
    data: Any,
    *,
    column: str | None = None,
    by: None = None,
    method: Tilted,
    **options: Unpack[FitOptions],
) -> "TiltFit": ...
@overload
def fit(
    data: Any,
    *,
    column: str | None = None,
    by: None = None,
    method: str = "cdf",
    **options: Unpack[FitOptions],
) -> Fit: ...
@overload
def fit(
    data: Any,
    *,
    column: Names = None,
    by: Groups,
    method: str = "cdf",
    **options: Unpack[FitOptions],
) -> GroupFits: ...
@overload
def fit(
    data: Any,
    *,
    column: list[str],
    by: None = None,
    method: str = "cdf",
    **options: Unpack[FitOptions],
) -> GroupFits: ...
@checked_keywords(FitOptions)
def fit(
    data: Any, *, column: Names = None, by: Any = None, method: str = "cdf", **options: Any
) -> Any:
    """Estimate the share of statistics that are not null, in one pass and bounded memory.

    Parameters
    ----------
    data : array, data frame, Arrow stream, path, glob, folder or list of paths
        The statistics. Missing values are skipped. Files are Parquet, delimited text, Excel
        workbooks, or Feather (Arrow IPC); "-" is standard input.
    column : str or list of str
        The column of statistics, in a frame or file. With a list, a pattern such as "z_*", or data
        that are a 2-D array, each column is fitted on its own, as a group is.
    null : str or frozen SciPy distribution
        "normal", "t:DF", "chi2:DF", "f:DF1,DF2", "pvalue", "neglog10p" or "empirical".
    control : array, data frame or paths
        A sample from the null. Give one of `null`, `control` and `control_where`.
    alternative : {"greater", "less", "two-sided"}
        Where the signal lies. Required with controls or a SciPy distribution.
    method : {"cdf", "multinomial", "mle", "mhde"}
        The estimator. `literal=True` gives it as Wu, Abedin and Nettleton (2018) print it.
    pi0 : float
        Use this null share instead of the estimate; 1 gives Benjamini-Hochberg q-values.
    n_tests : int, or mapping from group to int
        How many tests were run, if the input holds only the most significant.
    se, counts : column name or array
        Standard errors by which to divide the statistics; how often each one occurs.
    df : column name, array or number
        With the null "t", each row's degrees of freedom.
    covariate : column name or array, or a list of two
        Numbers or categories with which the signal varies, such as the mean count. They must be
        independent of the statistic where there is no effect.
    directional : bool
        For signed statistics and a two-sided test: spend the error on the side with the signal.
    where, control_where : str or list of str
        Conditions such as "baseMean>5", which pick the rows to use and the control rows.
    by, block : column name, list of them, "file", or array
        Fit each group separately; resample whole blocks in `Fit.bootstrap`.
    compete : column name, list of them, or "file"
        Target-decoy competition: of each key's targets and controls, only the best row counts.
    shared_controls : bool
        With `by`, let the controls that `control_where` marks serve every group.
    control_column, control_counts, control_covariate
        As `column`, `counts` and `covariate`, for the controls. The column "*" takes a matrix.
    alpha_min, monotone : options of the method "cdf"
    cells : option of the method "multinomial"
    tilt, transform : options of the methods "mle" and "mhde"
    encoding : str
        Of text files.
    sheet, control_sheet : str or int
        Of a workbook, by name or by number from 1; by default, the first.
    strict : bool
        Raise an error if a note says that the data contradict the model.
    threads : int
    client : dask.distributed.Client
        Read files on this cluster. Neither changes the result.

    Returns
    -------
    Fit; TiltFit for "mle" and "mhde"; or with `by` GroupFits, a mapping from group to fit

    Examples
    --------
    >>> import fastmix
    >>> z = fastmix.simulate(100_000, pi1=0.1, rng=0).z
    >>> round(fastmix.fit(z, null="normal").pi1, 2)
    0.1
    """
    return analyse(data, {"column": column} | options | {"by": by, "method": method})


@overload
def score(
    data: Any,
    output: Path,
    *,
    column: str | None = None,
    by: None = None,
    method: Tilted,
    **options: Unpack[ScoreOptions],
) -> "TiltFit": ...
@overload
def score(
    data: Any,
    output: Path,
    *,
    column: str | None = None,
    by: None = None,
    method: str = "cdf",
    **options: Unpack[ScoreOptions],
) -> Fit: ...
@overload
def score(
    data: Any,
    output: Path,
    *,
    column: Names = None,
    by: Groups,
    method: str = "cdf",
    **options: Unpack[ScoreOptions],
) -> GroupFits: ...
@overload
def score(
    data: Any,
    output: Path,
    *,
    column: list[str],
    by: None = None,
    method: str = "cdf",
    **options: Unpack[ScoreOptions],
) -> GroupFits: ...
@checked_keywords(OutputOptions, FitOptions)
def score(
    data: Any,
    output: Path,
    *,
    column: Names = None,
    by: Any = None,
    method: str = "cdf",
    **options: Any,
) -> Any:
    """Fit a table, and write it out again with each row's `qvalue`, `lfdr` and `posterior`.

    The table is streamed twice, so it may be of any length. The output appears whole or not at all.

    Parameters
    ----------
    data : path, glob, folder, list of paths, or data frame
    output : path
        A .parquet, .csv, .tsv or .txt file (text may end in .gz), or a folder ending in "/".
        "-" writes text to standard output.
    add : str or list of str
        More columns: "pvalue", and "call" for whether the posterior exceeds `threshold`.
    prefix : str
        Put before the names of the new columns.
    keep : str or list of str
        Write only the rows that meet conditions such as "qvalue<0.05".
    select : str or list of str
        Write only these of the input's columns, in this order. pandas' index is always kept.
    **options
        These, and the other keywords, are those of `fit`.

    Returns
    -------
    Fit, or with `by` a mapping from group to Fit

    Examples
    --------
    >>> import fastmix
    >>> fastmix.simulate(1000, rng=0).write("stats.parquet")
    >>> fastmix.score("stats.parquet", "scored.parquet", column="z", null="normal").n
    1000
    """
    if output is None:
        raise InputError("score needs an output; to get a data frame, use fit(...).annotate(...)")
    return analyse(data, {"column": column} | options | {"by": by, "method": method}, output)
