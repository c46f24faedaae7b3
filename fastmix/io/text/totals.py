"""Notice a row that sums up the others, as people add at either end of a spreadsheet."""

import re
from collections.abc import Iterator

from ...kernels.delimited import LINE
from ..spelling import NUMBER
from .blocks import Cells
from .layout import Layout

LAST_ROWS = 8  # A total may have a count, an SD and the like below it.

# Not "max" or "count": MAX is a gene, and such rows come with a mean or a total.
_WORDS = ("total", "sum", "somme", "gesamt", "mean", "average", "avg", "median")
_LABEL = re.compile(rf"(grand |sub-?)?({'|'.join(_WORDS)})(s|e|a|me)?( *\(.*\))? *:?", re.I)


def find_totals(head: bytes, tail: bytes, layout: Layout) -> Iterator[str]:
    """Such labels in the first row or the last few. One that recurs names a kind of row."""
    for text, ends in ((head, slice(1)), (tail, slice(-LAST_ROWS, None))):
        lowered = text.lower()
        if any(word.encode() in lowered for word in _WORDS):
            whole = text.decode(errors="ignore").encode() + b"\n"
            labels = [
                next((cell for cell in line.cells if cell and not NUMBER.fullmatch(cell)), "")
                for line in Cells.split(whole, layout.separator, LINE).lines()
                if line.has_values and not line.is_comment
            ]
            yield from (x for x in labels[ends] if _LABEL.fullmatch(x) and labels.count(x) == 1)
