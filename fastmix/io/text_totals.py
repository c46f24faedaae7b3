"""Notice a row that sums up the others, as people add at either end of a spreadsheet."""

import re

from ..kernels.cells import LINE
from .spelling import NUMBER
from .text_blocks import Cells
from .text_layout import Layout

LAST_ROWS = 8  # A total may have a count, an SD and the like below it.
SMALLEST_WINDOW = 1 << 13
WINDOW_PER_COLUMN = 200

# Not "max" or "count": MAX is a gene, and such rows come with a mean or a total.
_WORDS = ("total", "sum", "somme", "gesamt", "mean", "average", "avg", "median")
_LABEL = re.compile(rf"(grand |sub-?)?({'|'.join(_WORDS)})(s|e|a|me)?( *\(.*\))? *:?")


class Ends:
    """The first and the last few kilobytes of the rows."""

    def __init__(self, layout: Layout) -> None:
        self._layout = layout
        self._size = max(SMALLEST_WINDOW, WINDOW_PER_COLUMN * len(layout.names))
        self._blanks = f'{layout.separator} "\r\n'.encode()
        self._first = self._last = b""

    def add(self, block: bytes) -> None:
        self._first += block[: self._size - len(self._first)]
        end = block[-self._size :]
        if len(end.rstrip(self._blanks)) < len(end) // 2:  # Spreadsheets save empty rows too.
            end = block[: len(block.rstrip(self._blanks)) + len(self._layout.names) * 3] + b"\n"
        self._last = (self._last + end)[-self._size :] if end.strip(self._blanks) else self._last

    def total(self, rows: int) -> tuple[int, str] | None:
        """The number and the label of such a row. A label that recurs names a kind of row."""
        first, last = self._labels(self._first), self._labels(self._last)
        placed = [(1, label, first) for label in first[:1]]
        placed += [(rows - i, label, last) for i, label in enumerate(last[::-1][:LAST_ROWS])][::-1]
        for number, label, around in placed:
            if _LABEL.fullmatch(label.lower()) and around.count(label) == 1:
                return number, label
        return None

    def _labels(self, text: bytes) -> list[str]:
        """Each row's first cell of text, if it has values too."""
        lowered = text.lower()
        if not any(word.encode() in lowered for word in _WORDS):
            return []
        whole = text.decode(errors="ignore").encode() + b"\n"
        lines = Cells.split(whole, self._layout.separator, LINE).lines()
        return [
            next((cell for cell in line.cells if cell and not NUMBER.fullmatch(cell)), "")
            * line.has_values
            for line in lines
            if self._layout.fits(line) and not line.is_comment
        ]
