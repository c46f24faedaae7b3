"""Users' text on its way to a terminal, a log or a report: inert, and without credentials."""

import re
import sys

# Controls, line breaks, marks that reverse the text, and the stray bytes of a file's name.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
# A secret may hold spaces, "/" and "@", and `pathlib` turns "://" into ":/".
_KEYS = re.compile(r"(\b[a-z][a-z0-9+]+:/+)(?:[^\s/]*:.*?@(?:\S*@)?|[^\s/]*@)", re.I)
_OPTIONS = re.compile(r"(\b[a-z][a-z0-9+]+:/[^\s?]*)\?[^\s=]*=\S*?(?=['\":,)]*(\s|$))", re.I)


def printable(text: str) -> str:
    r"""Spell out the characters that a terminal would obey.

    Examples
    --------
    >>> print(printable("\x1b[2Jliver\n"))
    \x1b[2Jliver\n
    """
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], text)


def without_keys(text: str) -> str:
    """Cut the keys and the options out of every URI in a text.

    Examples
    --------
    >>> without_keys("Wrote s3://KEY:SE/CRET@gwas/out.csv?region=eu-west-2")
    'Wrote s3://gwas/out.csv'
    """
    return _OPTIONS.sub(r"\1", _KEYS.sub(r"\1", text))


def public_name(path: str) -> str:
    """One path or URI, fit to show. Its keys end at the last "@", even if they hold spaces."""
    if uri := re.fullmatch(r"(\w[\w+]+:/+)([^/:]*:.*@|[^/]*@)?([^?]*).*", path, re.S):
        path = uri[1] + uri[3]
    return printable(path)


def say(*results: object) -> None:
    """Print results, one below the other, on a terminal of any encoding."""
    lines = (line for result in results for line in str(result).split("\n"))
    text = "\n".join(printable(without_keys(line)) for line in lines)
    encoding = getattr(sys.stdout, "encoding", None) or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding))
