"""`fastmix score --fit`: score new rows by a saved fit."""

import textwrap
from argparse import ArgumentParser, Namespace
from typing import Any

from ..base.errors import InputError
from ..base.terminal import public_name, say
from . import fit, options

RUNNING = ("inputs", "output", "fit", "scheduler", "workers", "json", "run")  # Not keywords.


def run(args: Namespace) -> None:
    from ..passes.provenance import record_run
    from ..results.saving.files import load

    keywords = _keywords(args)
    options.check_side_outputs(args)
    saved, name = load(args.fit), public_name(args.fit)
    with options.cluster(args) as client:
        saved.annotate(args.inputs, args.output, client=client, **keywords)
    with options.printing_summary(args):
        if args.json:
            record = record_run(args.inputs, keywords) | {"fit": saved.run}
            options.print_json({"fit_file": name, "saved_fit": saved.to_dict(), "run": record})
        else:
            heading = (
                f"The fit in {name}. Its counts are of the rows it was fitted to, not of these:"
            )
            say(heading, textwrap.indent(str(saved), "  "))


def _flag(name: str, value: Any) -> str:
    return "--" + "no-" * (value is False) + name.replace("_", "-")


def _keywords(args: Namespace) -> dict[str, Any]:
    """Those of `annotate`. Any other flag would be ignored, so it is refused."""
    from ..results.annotating import AnnotateOptions

    fit.add_arguments(plain := ArgumentParser())
    given = {
        name: value
        for name, value in vars(args).items()
        if name not in RUNNING and value != plain.get_default(name)
    }
    if others := [
        _flag(n, x) for n, x in given.items() if n not in AnnotateOptions.__annotations__
    ]:
        raise InputError(f"--fit uses the saved fit as it is, so leave out {', '.join(others)}")
    for name in given.keys() & {"by", "covariate", "compete"}:
        given[name] = options.split_names(given[name])
    for name in "where", "compete":
        if given.get(name) == [""]:
            given[name] = []
    return given
