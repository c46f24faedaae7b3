"""`fastmix score`."""

from argparse import ArgumentParser, Namespace

from ..base.terminal import public_name, say
from . import fit, options, saved

HELP = "fit, and write every row with its q-value, local FDR and posterior"


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("output").add_argument
    add(
        "-o",
        "--output",
        required=True,
        metavar="OUT",
        help="a .parquet, .csv, .tsv or .txt file (text may end in .gz), a folder ending in /, "
        "or - for standard output",
    )
    add("--add", action="append", metavar="NAMES", help="more columns: pvalue,call")
    add("--prefix", metavar="TEXT", help="put before the names of the new columns")
    add(
        "--keep", action="append", metavar="CONDITION", help="write only rows such as 'qvalue<0.05'"
    )
    add("--select", action="append", metavar="COLUMNS", help="write only these input columns: id,p")
    add("--threshold", type=float, help="the posterior for a call (default: 0.5)")
    parser.add_argument(
        "--fit", action=options.Once, metavar="FILE", help="fit nothing: score by this saved fit"
    )
    fit.add_arguments(parser)


def run(args: Namespace) -> None:
    (fit if args.fit is None else saved).run(args)
    if not args.json and args.output != "-":
        say(f"Wrote {public_name(args.output)}")
