"""What a fit's groups have in common: the tables `pools` and `borrowed`."""

from collections.abc import Hashable, Mapping, Sequence

from ...models.borrowing import Borrowed
from ...models.cells import Cells
from ...models.problem import Problem
from ...models.screening import Screening
from ...nulls import Null
from ...passes.selection import Selection
from ...scoring.overall import NO_ESTIMATE, Overall, OverallRule, Pool
from ..fitter import column_of, groups_by_column
from .archive import require
from .estimates import write_cells
from .nulls import read_side, write_null
from .samples import Samples, write_sample
from .tables import Rows, Writer, note_columns, read_notes


def write_borrowed(out: Writer, fit: int, borrowed: Borrowed) -> None:
    cells, by_own_null = write_cells(out, borrowed.cells), borrowed.null is not None
    curve = {"lfdr": borrowed.lfdr, "pull": borrowed.pull}
    out.add("borrowed", fit=fit, cells=cells, of_z_scores=by_own_null, **curve)


def read_borrowed(
    tables: Rows, cells: Sequence[Cells], nulls: Sequence[Null]
) -> dict[int, Borrowed]:
    """By the number of the fit."""
    found = {}
    for row in tables["borrowed"]:
        require(len(row.lfdr) == len(cells[row.cells].mass), "a curve does not match its cells")
        null = nulls[tables["fits"][row.fit].null] if row.of_z_scores else None
        found[row.fit] = Borrowed(cells[row.cells], row.lfdr, row.pull, null)
    return found


def write_pools(
    out: Writer, pools: Mapping[Hashable, Pool], selection: Selection, groups: Sequence[Hashable]
) -> None:
    """The `groups` are in the order of their fits."""
    for column, own in groups_by_column(selection, groups).items():
        if (pool := pools.get(column)) is None:
            continue
        shared = None
        if (rule := pool.shared) is not None:
            shared = out.add(
                "shared_rules",
                rows=write_sample(out, rule.tally),
                null=write_null(out, rule.problem.null),
                alternative=rule.problem.alternative,
                cut_at=rule.screening.top,
                rounding=rule.rounding,
                refusal=rule.screening.refusal,
            )
        out.add(
            "pools",
            first_fit=own[0],
            pvalues=write_sample(out, pool.overall.tally),
            n_tests=pool.overall.n_tests,
            qvalue_factor=pool.overall.pi0,
            shared=shared,
            absent_groups=pool.n_absent,
            apart=[number for number in own.tolist() if groups[number] in pool.apart],
            **note_columns(pool.notes),
        )


def read_pools(
    tables: Rows,
    samples: Samples,
    nulls: Sequence[Null],
    fixed_pi0: float | None,
    selection: Selection,
    groups: Sequence[Hashable],
) -> dict[Hashable, Pool]:
    pools = {}
    for row in tables["pools"]:
        pvalues, shared = samples.take(row.pvalues), None
        is_valid = pvalues.low[0] >= 0 and pvalues.high[-1] <= 1 and pvalues.n <= row.n_tests
        require(is_valid and selection.by, "the pooled p-values are out of range")
        overall = Overall(pvalues, row.n_tests, row.qvalue_factor, not fixed_pi0)
        if row.shared is not None:
            own = tables["shared_rules"][row.shared]
            problem = Problem(samples.take(own.rows), nulls[own.null], read_side(own.alternative))
            screening = Screening(problem, own.cut_at, refusal=own.refusal)
            shared = OverallRule(problem, NO_ESTIMATE, screening, fixed_pi0, own.rounding, overall)
        apart = frozenset(groups[number] for number in row.apart)
        column = column_of(selection, groups[row.first_fit])
        pools[column] = Pool(overall, shared, apart, row.absent_groups, read_notes(row))
    return pools
