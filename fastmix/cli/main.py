"""Parse the command line, run a command, and turn the user's mistakes into one line."""

import argparse
import gc
import os
import signal
import sys
from collections.abc import Sequence
from importlib.util import LazyLoader, find_spec, module_from_spec
from typing import NoReturn

from ..base.errors import ContradictedError, InputError
from ..base.terminal import printable, without_keys
from ..base.version import VERSION
from . import demo, fit, location, score, shrink, study

COMMANDS = {
    "demo": demo,
    "score": score,
    "fit": fit,
    "shrink": shrink,
    "location": location,
    "study": study,
}


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message} (see {self.prog} --help)")


def build_parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="fastmix", description="Two-component mixtures at genome scale.")
    parser.add_argument("--version", action="version", version=f"fastmix {VERSION}")
    commands = parser.add_subparsers(metavar="COMMAND", required=True)
    for name, command in COMMANDS.items():
        subparser = commands.add_parser(
            name, help=command.HELP, description=command.HELP, allow_abbrev=False
        )
        command.add_arguments(subparser)
        subparser.set_defaults(run=command.run)
    return parser


def run(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    try:
        args = build_parser().parse_args(argv)
        if sys.stdout is None:
            raise InputError("standard output is closed")
        _defer_numpys_tools()
        args.run(args)
        if sys.stdout is not None:
            sys.stdout.flush()
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
    except (InputError, OSError) as error:
        print("fastmix: error:", printable(without_keys(str(error))), file=sys.stderr)
        return 3 if isinstance(error, ContradictedError) else 2
    except UnicodeEncodeError as error:  # An argument typed in another encoding than the locale's.
        print(f"fastmix: error: {error.object[:60]!a} is not valid text", file=sys.stderr)
        return 2
    except MemoryError:
        print("fastmix: error: out of memory; fewer --threads need less", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        print("fastmix: interrupted", file=sys.stderr)
        return 130
    return 0


def _defer_numpys_tools() -> None:
    """SciPy asks NumPy for all its submodules, and these take a tenth of the start-up to run."""
    import numpy

    for name in "f2py", "testing":
        spec = None if f"numpy.{name}" in sys.modules else find_spec(f"numpy.{name}")
        if spec and spec.loader:
            spec.loader = LazyLoader(spec.loader)
            sys.modules[spec.name] = vars(numpy)[name] = module = module_from_spec(spec)
            spec.loader.exec_module(module)


def main() -> int:
    # Unwind on a scheduler's SIGTERM as on Ctrl-C, so that temporary output is removed.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    # Our threads do the work; idle BLAS threads would only spin beside them.
    os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")
    # Arrow's own allocator holds on to some 60 MB more, and is no faster here.
    os.environ.setdefault("ARROW_DEFAULT_MEMORY_POOL", "system")
    # Importing Numba makes many objects and no garbage: looking for some costs a fifth of the
    # start-up, and as much again at exit.
    gc.set_threshold(500_000)
    status = run()
    gc.freeze()
    return status
