"""Match the column that a user typed with the one in a file."""

from collections import Counter
from collections.abc import Sequence

from ..base.errors import InputError

SHOWN = 30


def loosely(name: str) -> str:
    """A name without its case, or the mark that starts a header such as `#CHROM`."""
    return name.lstrip("#").strip().casefold()


def listed(names: Sequence[str]) -> str:
    more = f" and {len(names) - SHOWN:,} more" if len(names) > SHOWN else ""
    return ", ".join(repr(name[:60]) for name in names[:SHOWN]) + more


def resolve(name: str, names: Sequence[str], where: str) -> str:
    """Find a column by its exact name, or else by its name in any case."""
    name = str(name)  # pandas allows numbers as names.
    found = [other for other in names if other == name]
    found = found or [other for other in names if loosely(other) == loosely(name)]
    if not found:
        raise InputError(f"{where} has no column {name!r}; its columns are {listed(names)}")
    if len(found) > 1:
        raise InputError(f"column {name!r} is ambiguous: {where} has {listed(found)}")
    return found[0]


def numbered(names: Sequence[str]) -> tuple[str, ...]:
    """Number the repeats of a name, as R and pandas do."""
    taken, seen, result = set(names), Counter[str](), []
    for name in names:
        unique = name
        while seen[name] and unique in taken:
            unique = f"{name}.{seen[name]}"
            seen[name] += unique in taken
        seen[name] += 1
        taken.add(unique)
        result.append(unique)
    return tuple(result)
