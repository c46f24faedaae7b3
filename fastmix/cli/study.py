"""`fastmix study`."""

import pkgutil
import runpy
from argparse import ArgumentParser, Namespace
from typing import Any

from ..base.errors import InputError
from ..base.terminal import say
from . import options

HELP = "simulate the estimators' accuracy, the KS tests' power, or the influence of an outlier"

STUDIES = ("estimation", "ks", "influence", "location")
# Flags that are keywords of a study. Each study has its own defaults.
KEYWORDS = (
    *("models", "pi1", "sizes", "methods", "literal", "repetitions", "locations", "weights"),
    *("interval", "confidence_level", "n_resamples", "outliers", "contaminate"),
)


def size(text: str) -> int | tuple[int, ...]:
    numbers = tuple(map(options.whole_number, text.split(":")))
    return numbers if ":" in text else numbers[0]


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("study", nargs="?", choices=STUDIES, default=STUDIES[0], help="(default: estimation)")
    add("-o", "--output", metavar="FILE", help="write the table to a Parquet or text file")

    add = parser.add_argument_group("the design; by default, the published one").add_argument
    add("--models", nargs="+", help="M1 to M5, or SciPy's null and signal: 't(5)+t(5,3)'")
    add("--pi1", nargs="+", type=float, help="the true shares of signal")
    add("--sizes", nargs="+", type=size, help="N, or M:N for M controls; 0:N for a known null")
    add(
        "--methods",
        nargs="+",
        help="such as cdf, storey or multinomial:cells=10; or your own, as FILE.py:FUNCTION or "
        "MODULE:FUNCTION",
    )
    add("--literal", action="store_const", const=True, help="the methods as published")
    add("--repetitions", type=options.whole_number, metavar="N", help="samples in each setting")

    add = parser.add_argument_group("intervals and tests").add_argument
    add("--interval", help="whose coverage to measure: wald (default), profile or bootstrap")
    add("--confidence-level", type=float, metavar="LEVEL", help="(default: 0.95)")
    add("--n-resamples", type=options.whole_number, metavar="N", help="in each bootstrap or test")

    add = parser.add_argument_group("influence").add_argument
    add("--outliers", nargs="+", type=float, metavar="X", help="(default: -30 to 20)")
    add("--contaminate", metavar="SAMPLE", help="test (default) or control")
    add("--plot", metavar="FILE", help="draw the curves to a PNG, SVG or PDF file")

    add = parser.add_argument_group(
        "location",
        "--models names shapes such as normal, laplace or t5; --methods are symmetric, polished "
        "and normal",
    ).add_argument
    add("--locations", nargs="+", type=float, metavar="X", help="of the true components")
    add("--weights", nargs="+", type=float, metavar="W", help="of the true components")
    options.add_run_arguments(parser)


def _load(method: str) -> Any:
    """The function that "mine.py:estimate" or "package.module:estimate" names; else the text."""
    from ..study.methods import NAMES

    place, _, name = method.rpartition(":")
    if not place or place in NAMES or not name.isidentifier():
        return method
    try:
        is_file = place.endswith(".py")
        function = runpy.run_path(place).get(name) if is_file else pkgutil.resolve_name(method)
    except Exception as error:  # Loading runs the user's code.
        raise InputError(f"cannot load {method}: {type(error).__name__}: {error}") from error
    if not callable(function):
        raise InputError(f"{place} has no function {name!r}")
    return function


def run(args: Namespace) -> None:
    from .. import plots, study
    from ..io import check_side_output, write_table

    function = getattr(study, f"{args.study}_study")
    given = {name: value for name in KEYWORDS if (value := getattr(args, name)) is not None}
    unknown = given.keys() - function.__kwdefaults__.keys()
    if args.plot and args.study != "influence":
        unknown.add("plot")
    if unknown:
        raise InputError(f"the {args.study} study has no --{min(unknown).replace('_', '-')}")
    if args.output:
        check_side_output(args.output, [], table=True)
    if args.plot:
        plots.check_figure(args.plot)
    if args.methods and args.study != "location":
        given["methods"] = list(map(_load, args.methods))
    with options.cluster(args) as client:
        table = function(**given, rng=args.rng, threads=args.threads, client=client)

    if args.output:
        write_table(table.columns, args.output)
    if args.plot:
        plots.save_influence(table, args.plot)
    if args.json:
        options.print_json(table.to_dict())
    else:
        say(table)
