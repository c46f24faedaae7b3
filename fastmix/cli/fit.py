"""`fastmix fit`, and all that `fastmix score` shares with it."""

import math
from argparse import ArgumentParser, Namespace
from collections.abc import Callable, Mapping
from typing import Any

from ..base.errors import InputError
from ..base.terminal import say
from ..models.estimators import OPTIONS
from . import options

HELP = "estimate the non-null share, with intervals and tests"


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input_arguments(parser)
    add = parser.add_argument
    add(
        "--se",
        action=options.Once,
        metavar="NAME",
        help="divide the values by this column of standard errors",
    )
    add(
        "--df",
        action=options.Once,
        type=number_or_name,
        metavar="NAME",
        help="with --null t: this column of degrees of freedom",
    )
    add("--by", action="append", metavar="NAMES", help="fit each group of these columns, or 'file'")
    add(
        "--covariate",
        action="append",
        metavar="NAMES",
        help="one or two columns with which the signal varies, such as baseMean",
    )
    add(
        "--directional",
        action="store_const",
        const=True,
        help="for signed statistics: spend the error on the side where the signal is",
    )
    add(
        "--n-tests",
        type=options.whole_number,
        metavar="N",
        help="how many tests were run, if the input holds only the most significant",
    )
    add("--report", metavar="FILE", help="write an HTML page with plots and diagnostics")
    options.add_save_argument(parser)
    add("--summary", metavar="FILE", help="write a table with a row for each group")
    options.add_strict_argument(parser)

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
    add("--control-covariate", action="append", metavar="NAMES", help="its covariates' columns")
    add("--control-sheet", action=options.Once, metavar="NAME", help="its sheet, in a workbook")
    add("--control-where", action="append", metavar="CONDITION", help="rows that are controls")
    add(
        "--shared-controls",
        action="store_const",
        const=True,
        help="with --by and --control-where: the controls serve every group",
    )
    add(
        "--compete",
        action="append",
        metavar="KEY",
        help="keep the best row of each key, such as scan, among targets and decoys",
    )
    add("--alternative", metavar="SIDE", help="greater, less or two-sided; required with controls")

    add = parser.add_argument_group("the estimator").add_argument
    add("--method", help="cdf (default), multinomial, mle or mhde")
    add("--pi0", type=float, help="fix the null share; 1 gives Benjamini-Hochberg")
    for name, option in OPTIONS.items():
        flag, settings = name.replace("_", "-"), dict(option.metadata)
        if isinstance(option.default, bool):
            flag = "no-" * option.default + flag
            settings |= {"action": "store_const", "const": not option.default}
        add(f"--{flag}", dest=name, **settings)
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


def number_or_name(text: str) -> float | str:
    try:
        return float(text)
    except ValueError:
        return text


def run(args: Namespace) -> None:
    """Fit, and score if there is an output; add what the flags ask for, and print the summary."""
    from ..api.dominance import ScoreOptions
    from ..api.job import analyse

    args.method = args.method or "cdf"  # Not the parser's default, so that --fit sees it given.
    _check_flags(args)
    names = (*ScoreOptions.__annotations__, "column", "by", "method")
    keywords = {name: value for name in names if (value := getattr(args, name, None)) is not None}
    for name in keywords.keys() & {"by", "block", "covariate", "control_covariate", "compete"}:
        keywords[name] = options.split_names(keywords[name])
    output = getattr(args, "output", None)
    fit_and_report(args, lambda c: analyse(args.inputs, keywords | {"client": c}, output, args.rng))


def fit_and_report(args: Namespace, fit: Callable[[Any], Any]) -> None:
    """`fit` takes the Dask client, or None."""
    with options.cluster(args) as client:
        fitted, is_tested = fit(client), getattr(args, "goodness_of_fit", None)
        args.grouped = isinstance(fitted, Mapping)
        if args.save_fit:
            fitted.save(args.save_fit)
        shared = {"rng": args.rng, "threads": args.threads, "client": client}
        bootstrap, tests = None, _test_fits(fitted, args, shared) if is_tested else {}
        if args.bootstrap:
            level = args.confidence_level
            bootstrap = fitted.bootstrap(args.bootstrap, confidence_level=level, **shared)

    if args.replicates:
        options.save_replicates(bootstrap, args.replicates)
    if args.summary:
        _save_summary(fitted, bootstrap, args)
    if args.report:
        from ..plots import write_report

        title, test = options.name_inputs(args.inputs), None if args.grouped else tests.get(None)
        write_report(fitted, args.report, bootstrap, title=title, goodness_of_fit=test)
    with options.printing_summary(args):
        _print_summary(fitted, bootstrap, tests, args)


def _check_flags(args: Namespace) -> None:
    """Refuse now what would otherwise fail after the output is written."""
    from ..base.resampling import check_resamples

    options.check_resampling(args)
    if args.goodness_of_fit is not None:
        check_resamples(args.goodness_of_fit)
    if args.goodness_of_fit and args.method not in ("mle", "mhde"):
        raise InputError("--goodness-of-fit needs --method mle or mhde")
    if args.bootstrap and args.pi0 is not None:
        raise InputError("--pi0 is fixed, so there is no estimate for --bootstrap")
    if args.block and not args.bootstrap:
        raise InputError("--block needs --bootstrap")
    options.check_side_outputs(args)


def _test_fits(fitted: Any, args: Namespace, shared: dict[str, Any]) -> dict[Any, Any]:
    """Each group's test of the tilt, or why it has none."""
    tests = {}
    for group, fit in (fitted if args.grouped else {None: fitted}).items():
        try:
            tests[group] = fit.goodness_of_fit(args.goodness_of_fit, **shared)
        except InputError as error:
            if not args.grouped:
                raise
            tests[group] = str(error)
    return tests


def _save_summary(fitted: Any, bootstrap: Any, args: Namespace) -> None:
    from ..io import write_table
    from ..results.groups import summary_columns

    table = getattr(fitted, "summary", None)
    columns = summary_columns([fitted]) if table is None else options.columns_of(table)
    if bootstrap is not None:
        each = (
            [bootstrap.results.get(g) for g in fitted.every_group] if args.grouped else [bootstrap]
        )
        ends = [(math.nan,) * 2 if one is None else one.confidence_interval for one in each]
        columns["pi1_low"], columns["pi1_high"] = zip(*ends, strict=True)
    write_table(columns, args.summary)


def _print_summary(fitted: Any, bootstrap: Any, tests: dict[Any, Any], args: Namespace) -> None:
    from ..io import group_key, group_name

    if not args.json:
        tested = (f"{group_name(g)}: {test}" if args.grouped else test for g, test in tests.items())
        say(fitted, *([] if bootstrap is None else [bootstrap]), *tested)
        return
    summary, bootstraps = fitted.to_dict() | {"run": fitted.run}, {}
    if bootstrap is not None:
        bootstraps = {**bootstrap, **bootstrap.failures} if args.grouped else {None: bootstrap}
    for name, results in ("bootstrap", bootstraps), ("goodness_of_fit", tests):
        for group, result in results.items():
            own = summary["groups"][group_key(group)] if args.grouped else summary
            own |= (
                {"resampling_error": result}
                if isinstance(result, str)
                else {name: result.to_dict()}
            )
    options.print_json(summary)
