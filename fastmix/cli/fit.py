"""`fastmix fit`, and all that `fastmix score` shares with it."""

from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from typing import Any

from ..errors import InputError
from ..terminal import say
from . import options

HELP = "estimate the non-null share, with intervals and tests"

# Flags that are keywords of `fastmix.fit`.
KEYWORDS = (
    *("column", "counts", "where", "encoding", "sheet", "se", "n_tests", "threads"),
    *("null", "alternative", "control", "control_column", "control_counts", "control_where"),
    "control_sheet",
    *("method", "literal", "pi0", "alpha_min", "monotone", "cells", "tilt", "transform"),
)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input_arguments(parser)
    add = parser.add_argument
    add(
        "--se",
        action=options.Once,
        metavar="NAME",
        help="divide the values by this column of standard errors",
    )
    add("--by", action="append", metavar="NAMES", help="fit each group of these columns, or 'file'")
    add(
        "--n-tests",
        type=options.whole_number,
        metavar="N",
        help="how many tests were run, if the input holds only the most significant",
    )
    add("--report", metavar="FILE", help="write an HTML page with plots and diagnostics")

    add = parser.add_argument_group(
        "the null (give --null, --control or --control-where)"
    ).add_argument
    add("--null", help="normal, t:DF, chi2:DF, f:DF1,DF2, pvalue, neglog10p or empirical")
    add("--control", action="append", metavar="FILE", help="a sample of null statistics")
    add(
        "--control-column",
        action=options.Once,
        metavar="NAME",
        help="its column, or '*' for a whole matrix",
    )
    add("--control-counts", action=options.Once, metavar="NAME", help="its column of counts")
    add("--control-sheet", action=options.Once, metavar="NAME", help="its sheet, in a workbook")
    add("--control-where", action="append", metavar="CONDITION", help="rows that are controls")
    add("--alternative", metavar="SIDE", help="greater, less or two-sided; required with controls")

    add = parser.add_argument_group("the estimator").add_argument
    add("--method", default="cdf", help="cdf (default), multinomial, mle or mhde")
    add("--literal", action="store_true", help="the method as published, without its safeguards")
    add("--pi0", type=float, help="fix the null share; 1 gives Benjamini-Hochberg")
    add("--alpha-min", type=float, metavar="ALPHA", help="cdf --literal: where the infimum starts")
    add(
        "--no-monotone",
        dest="monotone",
        action="store_false",
        default=None,
        help="cdf: let the local FDR rise again in a tail",
    )
    add("--cells", type=int, metavar="N", help="multinomial: the number of cells")
    add("--tilt", help="mle, mhde: linear or quadratic")
    add("--transform", help="mle, mhde: log1p, log or sqrt")
    add(
        "--goodness-of-fit",
        type=options.whole_number,
        nargs="?",
        const=1000,
        metavar="N",
        help="mle, mhde: test the model with N resamples (default: 1000)",
    )
    options.add_bootstrap_arguments(parser)
    parser.add_argument(
        "--block", action="append", metavar="NAMES", help="bootstrap whole blocks of these columns"
    )
    options.add_run_arguments(parser)


def run(args: Namespace) -> None:
    from ..api import fit

    fit_and_summarise(fit, args)


def fit_and_summarise(function: Callable[..., Any], args: Namespace) -> None:
    """Call `fastmix.fit` or `fastmix.score`, add what the flags ask for, and print the summary."""
    _check_flags(args)
    keywords = {name: getattr(args, name) for name in KEYWORDS}
    for name in ("by", "block"):
        keywords[name] = [part for names in getattr(args, name) or [] for part in names.split(",")]
    with options.cluster(args) as client:
        fitted = function(args.inputs, client=client, **keywords)
        fits = fitted if args.by else {None: fitted}
        extras = {group: _resample(fit, args, client) for group, fit in fits.items()}

    bootstraps = {group: own["bootstrap"] for group, own in extras.items() if "bootstrap" in own}
    if args.replicates:
        options.save_replicates(bootstraps[None], args.replicates)
    if args.report:
        from ..plots import write_report

        bootstrap = bootstraps if args.by else bootstraps.get(None)
        test = None if args.by else extras[None].get("goodness_of_fit")
        title = options.name_inputs(args.inputs)
        write_report(fitted, args.report, bootstrap, title=title, goodness_of_fit=test)
    with options.printing_summary(args):
        _print_summary(fitted, extras, args)


def _check_flags(args: Namespace) -> None:
    """Refuse now what would otherwise fail after the output is written."""
    from ..resampling import check_level, check_resamples, generator

    check_level(args.confidence_level)
    generator(args.rng)
    for n_resamples in (args.bootstrap, args.goodness_of_fit):
        if n_resamples is not None:
            check_resamples(n_resamples)
    if args.goodness_of_fit and args.method not in ("mle", "mhde"):
        raise InputError("--goodness-of-fit needs --method mle or mhde")
    if args.bootstrap and args.pi0 is not None:
        raise InputError("--pi0 is fixed, so there is no estimate for --bootstrap")
    if args.block and not args.bootstrap:
        raise InputError("--block needs --bootstrap")
    if args.replicates and args.by:
        raise InputError("--replicates holds one fit's replicates, so it cannot go with --by")
    options.check_side_outputs(args)


def _resample(fit: Any, args: Namespace, client: Any) -> dict[str, Any]:
    shared = {"rng": args.rng, "threads": args.threads, "client": client}
    extras = {}
    try:
        if args.bootstrap:
            level = args.confidence_level
            extras["bootstrap"] = fit.bootstrap(args.bootstrap, confidence_level=level, **shared)
        if args.goodness_of_fit:
            extras["goodness_of_fit"] = fit.goodness_of_fit(args.goodness_of_fit, **shared)
    except InputError as error:
        if not args.by:
            raise
        extras["resampling_error"] = str(error)
    return extras


def _print_summary(fitted: Any, extras: dict[Any, dict[str, Any]], args: Namespace) -> None:
    from ..io import group_key, group_name

    if not args.json:
        say(fitted)
        for group, results in extras.items():
            for result in results.values():
                say(f"{group_name(group)}: {result}" if args.by else result)
        return
    summary = fitted.to_dict()
    for group, results in extras.items():
        own = summary["groups"][group_key(group)] if args.by else summary
        own |= {name: r if isinstance(r, str) else r.to_dict() for name, r in results.items()}
    options.print_json(summary)
