"""`fastmix score`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..base.terminal import public_name, say
from . import fit, options, saved

HELP = "fit, and write every row with its q-value, local FDR and posterior"


def add_output_arguments(parser: ArgumentParser, required: bool, example: str) -> Any:
    """Return the function that adds to their group. The `example` is a condition on a score."""
    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        required=required,
        metavar="OUT",
        help="a .parquet, .csv, .tsv or .txt file (text may end in .gz), a folder ending in /, "
        "or - for standard output",
    )
    add("--prefix", metavar="TEXT", help="put before the names of the new columns")
    add("--keep", action="append", metavar="CONDITION", help=f"write only rows such as {example!r}")
    add("--select", action="append", metavar="COLUMNS", help="write only these input columns: id,p")
    parser.add_argument(
        "--fit", action=options.Once, metavar="FILE", help="fit nothing: score by this saved fit"
    )
    return add


def add_arguments(parser: ArgumentParser) -> None:
    add = add_output_arguments(parser, required=True, example="qvalue<0.05")
    add("--add", action="append", metavar="NAMES", help="more columns: pvalue,call")
    add("--threshold", type=float, help="the posterior for a call (default: 0.5)")
    fit.add_arguments(parser)


def run(args: Namespace) -> None:
    (fit if args.fit is None else saved).run(args)
    announce_output(args)


def announce_output(args: Namespace) -> None:
    if not args.json and args.output not in (None, "-"):
        say(f"Wrote {public_name(args.output)}")
