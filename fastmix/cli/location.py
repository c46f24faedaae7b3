"""`fastmix location`."""

from argparse import ArgumentParser, Namespace

from ..base.terminal import say
from . import options

HELP = "fit shifted copies of one symmetric distribution, by a global search"

# Flags that are keywords of `fastmix.fit_location`.
KEYWORDS = (
    *("k", "column", "counts", "where", "encoding", "sheet", "output", "prefix"),
    *("literal", "min_weight", "resolution", "polish", "strict", "rng", "threads"),
)


def components(text: str) -> int | str:
    return text if text == "auto" else int(text)


def add_arguments(parser: ArgumentParser) -> None:
    options.add_input_arguments(parser)
    add = parser.add_argument
    add(
        "-o",
        "--output",
        metavar="OUT",
        help="write every row with its memberships; - for standard output",
    )
    add("--prefix", default="", help="put before the names of the new columns")
    add("--report", metavar="FILE", help="write an HTML page with plots and diagnostics")
    options.add_save_argument(parser)
    options.add_strict_argument(parser)

    add = parser.add_argument_group("the estimator").add_argument
    add("-k", "--k", type=components, default=2, help="components: 1 to 6, or auto (default: 2)")
    add("--literal", action="store_true", help="the method as published, without its safeguards")
    add("--min-weight", type=float, metavar="W", help="the lightest component (default: 0.05)")
    add(
        "--resolution",
        type=float,
        metavar="STEP",
        help="what the values were rounded to; 0 for exact (default: detected)",
    )
    add("--polish", action="store_true", help="then maximise a smoothed likelihood; for large n")
    options.add_bootstrap_arguments(parser)
    options.add_run_arguments(parser)


def run(args: Namespace) -> None:
    from ..api.location import fit_location

    options.check_resampling(args)
    options.check_side_outputs(args)
    bootstrap = None
    with options.cluster(args) as client:
        keywords = {n: value for n in KEYWORDS if (value := getattr(args, n)) is not None}
        fit = fit_location(args.inputs, client=client, **keywords)
        if args.save_fit:
            fit.save(args.save_fit)
        if args.bootstrap:
            level = args.confidence_level
            bootstrap = fit.bootstrap(args.bootstrap, level, args.rng, args.threads, client)

    if args.replicates:
        options.save_replicates(bootstrap, args.replicates)
    if args.report:
        from ..plots import write_report

        write_report(fit, args.report, bootstrap, title=options.name_inputs(args.inputs))
    with options.printing_summary(args):
        if args.json:
            resampled = {"bootstrap": bootstrap.to_dict()} if bootstrap else {}
            options.print_json(fit.to_dict() | {"run": fit.run} | resampled)
        else:
            say(fit, *([bootstrap] if bootstrap else []))
