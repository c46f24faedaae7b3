"""`fastmix shrink`."""

from argparse import ArgumentParser, Namespace
from typing import Any

from ..base.errors import InputError
from . import fit, options, saved, score

HELP = "shrink effect sizes by their standard errors, and give sign error rates"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input_arguments(parser)
    add = parser.add_argument
    add("--se", action=options.Once, metavar="NAME", help="the column of standard errors")
    add(
        "--df",
        action=options.Once,
        type=fit.number_or_name,
        metavar="DF",
        help="if effect / se is a t statistic: its degrees of freedom, or their column",
    )
    add("--by", action="append", metavar="NAMES", help="fit each group of these columns, or 'file'")
    add("--report", metavar="FILE", help="write an HTML page with plots and diagnostics")
    options.add_save_argument(parser)
    add("--summary", metavar="FILE", help="write a table with a row for each group")
    options.add_strict_argument(parser)
    score.add_output_arguments(parser, required=False, example="svalue<0.05")
    options.add_bootstrap_arguments(parser)
    options.add_run_arguments(parser)


def run(args: Namespace) -> None:
    if args.fit is not None and args.output is None:
        raise InputError("--fit needs --output")
    (_fit if args.fit is None else saved.run)(args)
    score.announce_output(args)


def _fit(args: Namespace) -> None:
    from ..api.shrinkage import ShrinkOptions, analyse

    if args.se is None:
        raise InputError("give --se, the column of standard errors")
    options.check_resampling(args)
    options.check_side_outputs(args)
    keywords = {n: getattr(args, n, None) for n in (*ShrinkOptions.__annotations__, "column")}
    keywords["by"] = args.by and options.split_names(args.by)

    def fitted(client: Any) -> Any:
        return analyse(args.inputs, keywords | {"client": client}, args.output, args.rng)

    fit.fit_and_report(args, fitted)
