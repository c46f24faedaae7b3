"""Flags and output that several commands share."""

import json
import math
import os
import sys
from argparse import Action, ArgumentError, ArgumentParser, Namespace
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, redirect_stdout
from typing import Any

from ..base.errors import InputError
from ..base.terminal import public_name

MAX_WORKERS = 256


def whole_number(text: str) -> int:
    """Accept 120000000, 120_000_000 and 1.2e8 alike."""
    number = float(text)
    if not number.is_integer():
        raise ValueError(text)
    return int(number)


class Once(Action):
    """Refuse a second name, which argparse would let replace the first."""

    def __call__(self, parser: Any, args: Namespace, value: Any, flag: str | None = None) -> None:
        if (first := getattr(args, self.dest)) not in (None, value):
            raise ArgumentError(self, f"takes one name, but has {first!r} and {value!r}")
        setattr(args, self.dest, value)


def add_input_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add(
        "inputs",
        nargs="+",
        metavar="IN",
        help="Parquet, text, .xlsx or Feather files, globs, folders or URIs; - for standard input",
    )
    add(
        "--column",
        action=Once,
        metavar="NAME",
        help="the column of values; for fit and score, also a pattern such as 'z_*'",
    )
    add(
        "--counts",
        action=Once,
        metavar="NAME",
        help="a column that says how often each value occurs",
    )
    add(
        "--where",
        action="append",
        metavar="CONDITION",
        help="use only rows such as 'baseMean>5', 'TEST=ADD' or 'Gene~^HLA'; may be repeated",
    )
    add("--encoding", help="of text files (default: utf-8)")
    add("--sheet", action=Once, metavar="NAME", help="of a workbook, or its number (default: 1)")


def split_names(lists: list[str]) -> list[str]:
    return [name for names in lists for name in names.split(",")]


def add_save_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--save-fit", action=Once, metavar="FILE", help="write the fit, for `score --fit FILE`"
    )


def add_strict_argument(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--strict",
        action="store_const",
        const=True,
        help="exit with status 3, and write nothing, if a note says that the model is contradicted",
    )


def add_bootstrap_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("bootstrap").add_argument
    add("--bootstrap", type=whole_number, metavar="N", help="give intervals from N resamples")
    add("--confidence-level", type=float, default=0.95, metavar="LEVEL", help="(default: 0.95)")
    add("--replicates", metavar="FILE", help="write the replicates to a Parquet or text file")


def add_run_arguments(parser: ArgumentParser) -> None:
    group = parser.add_argument_group("running")
    group.add_argument("--threads", type=int, metavar="N", help="(default: the cores, up to 8)")
    where = group.add_mutually_exclusive_group()
    where.add_argument("--scheduler", metavar="ADDRESS", help="run on this Dask cluster")
    where.add_argument("--workers", type=int, metavar="N", help="run on N local Dask processes")
    group.add_argument(
        "--rng", "--seed", type=int, default=0, metavar="SEED", help="random seed (default: 0)"
    )
    group.add_argument("--json", action="store_true", help="print the summary as one JSON object")


@contextmanager
def cluster(args: Namespace) -> Iterator[Any]:
    """Give the Dask client that the flags ask for, or None."""
    if args.scheduler is None and args.workers is None:
        yield None
        return
    if args.workers is not None and not 1 <= args.workers <= MAX_WORKERS:
        raise InputError(f"--workers must be between 1 and {MAX_WORKERS}, not {args.workers}")
    try:
        from distributed import Client, KilledWorker
    except ImportError:
        raise InputError("a cluster needs Dask: install fastmix with its 'dask' extra") from None
    local = {
        "n_workers": args.workers,
        "threads_per_worker": args.threads or 1,
        "host": "127.0.0.1",
        "dashboard_address": "127.0.0.1:0",
        "silence_logs": "CRITICAL",
    }
    try:
        client = Client(args.scheduler, timeout=10) if args.scheduler else Client(**local)
    except (OSError, ValueError) as error:
        raise InputError(f"cannot reach the Dask scheduler: {error}") from None
    with client:
        try:
            yield client
        except KilledWorker:
            raise InputError(
                "several workers died on one task; they may need more memory"
            ) from None


def check_resampling(args: Namespace) -> None:
    """Refuse now what would otherwise fail after the output is written."""
    from ..base.resampling import check_level, check_resamples, generator

    check_level(args.confidence_level)
    generator(args.rng)
    if args.bootstrap is not None:
        check_resamples(args.bootstrap)


def check_side_outputs(args: Namespace) -> None:
    """Before any long work: the outputs beside the main one must have somewhere safe to go."""
    from ..io import check_apart, check_side_output
    from ..io.inputs import STANDARD, is_piped

    if args.replicates and args.bootstrap is None:
        raise InputError("--replicates needs --bootstrap")
    output = getattr(args, "output", None)
    inputs = [*args.inputs, *(getattr(args, "control", None) or [])]
    if inputs.count(STANDARD) > 1:
        raise InputError("standard input is given twice, but can be read only once")
    tables = {"the replicates": args.replicates, "the summary": getattr(args, "summary", None)}
    beside = {"the report": args.report, "the saved fit": args.save_fit, **tables}
    for what, path in beside.items():
        if path == STANDARD:
            raise InputError(f"{what} must go to a file, not to standard output")
    if args.scheduler and (output == STANDARD or any(map(is_piped, inputs))):
        raise InputError("a scheduler's workers cannot reach standard input or output; use files")
    check_apart({"the output": output, "the fit": getattr(args, "fit", None), **beside})
    for path in (output, *beside.values()):
        if path and any(map(is_piped, inputs)) and _is_standard_input(path):
            raise InputError(f"{path} is standard input, so it cannot be an output too")
    inputs = [path for path in inputs if not is_piped(path)]
    for path in filter(None, tables.values()):
        check_side_output(path, inputs, table=True)
    if args.save_fit is not None:
        from ..results.saving.archive import check_replaceable

        check_side_output(args.save_fit, inputs, table=False)
        check_replaceable(args.save_fit)
    if args.report:
        from ..plots import require_matplotlib

        require_matplotlib()
        check_side_output(args.report, inputs, table=False)


def _is_standard_input(path: str) -> bool:
    try:
        return os.path.samestat(os.fstat(0), os.stat(path))
    except OSError:
        return False


def printing_summary(args: Namespace) -> AbstractContextManager[Any]:
    """Print to standard error if standard output carries the table."""
    return redirect_stdout(sys.stderr if getattr(args, "output", None) == "-" else sys.stdout)


def name_inputs(inputs: list[str]) -> str:
    """A title for a report, which may be shared: no folders, and nothing from a URI's query."""
    first = public_name(inputs[0])
    more = f" and {len(inputs) - 1:,} more" if len(inputs) > 1 else ""
    return ("standard input" if first == "-" else os.path.basename(first.rstrip("/"))) + more


def save_replicates(bootstrap: Any, path: str) -> None:
    from ..io import write_table

    table = bootstrap.replicates
    write_table(table if isinstance(table, dict) else columns_of(table), path)


def columns_of(table: Any) -> dict[str, Any]:
    return {name: table[name].combine_chunks() for name in table.column_names}


def print_json(summary: Any) -> None:
    print(json.dumps(_finite(summary), allow_nan=False))


def _finite(value: Any) -> Any:
    """JSON has no NaN or infinity: they become null and the text "inf"."""
    if isinstance(value, dict):
        return {key: _finite(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_finite(item) for item in value]
    if isinstance(value, float) and not math.isfinite(value):
        return None if math.isnan(value) else str(value)
    return value
