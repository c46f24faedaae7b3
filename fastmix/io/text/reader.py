"""Stream delimited text, with every column as strings."""

from collections import Counter
from collections.abc import Generator, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, field, replace

import pyarrow as pa

from ...base.errors import InputError
from ...base.workers import report
from ...kernels.delimited import BEYOND, TEXT
from ..batch import Part
from ..overlap import read_ahead
from ..paths.storage import InputFile
from .blocks import read_blocks
from .layout import Layout, find_layout
from .rows import BadRow, parse
from .totals import find_totals

BLOCK_BYTES = 1 << 20
HEAD_BYTES = 1 << 15
BYTES_PER_COLUMN = 1 << 10  # A block of very wide rows grows, as each column has a fixed cost.
MAX_BLOCK_BYTES = 20 << 20
MAX_COLUMNS = 20_000
END_BYTES = 1 << 13  # Of the first rows and of the last, among which a total is looked for.


@dataclass(frozen=True, kw_only=True)
class TextPart(Part):
    format = "text"

    file: InputFile
    layout: Layout
    encoding: str
    content: bytes | None = field(default=None, repr=False)  # Of a sheet, in place of the file's.
    skipped: Counter[str] | None = None
    filtered: Sequence[str] = ()
    lines: str | None = None

    def accounting(self, skipped: Counter[str], filtered: Sequence[str]) -> Part:
        return replace(self, skipped=skipped, filtered=filtered)

    def with_lines(self, names: Sequence[str], separator: str) -> Part | None:
        return replace(self, lines=separator) if tuple(names) == self.layout.names else None

    def _read(self, columns: list[str] | None, threads: int) -> Iterator[pa.RecordBatch]:
        layout = self.layout
        columns = list(layout.names) if columns is None else columns or [layout.names[0]]
        skipped = Counter({"above the header": layout.lines_above, "comment": layout.lines_below})
        blanks, end = f"{layout.separator} \r\n".encode(), END_BYTES + 100 * len(layout.names)
        rest, head, tail, rows = b"", b"", b"", 0
        try:
            with closing(self._blocks(threads)) as blocks:
                for block in blocks:
                    if text := rest + block:
                        table, unused, rest = parse(
                            text, layout, columns, BEYOND if block else TEXT, self.lines
                        )
                        skipped, rows = skipped + unused, rows + len(table)
                        head += block[: end - len(head)]
                        if len(last := block[-2 * end :].rstrip(blanks)) < end:
                            last = block.rstrip(blanks)  # This copies all of it.
                        tail = tail[-end:] + b"\n" + last[-end:]
                        yield table
        except BadRow as bad:
            index, fault = bad.args
            raise InputError(f"row {rows + index + 1:,} of {self.path} {fault}") from None
        if self.skipped is None:
            return
        self.skipped.update(skipped)
        for label in find_totals(head, tail, layout):
            if not any(label in value for value in self.filtered):
                raise InputError(
                    f"the row {label!r} of {self.path} seems to sum up the others; delete it or "
                    f"leave it out with a filter (COLUMN!={label}), or else rename it"
                )

    def _blocks(self, threads: int) -> Generator[bytes, None, None]:
        """The text below the header, and then an empty block."""
        # Lines that pass whole grow by their scores, which may be thousands.
        times, width = 1 if self.lines else 2, len(self.layout.names)
        size = min(times * max(BLOCK_BYTES, times * BYTES_PER_COLUMN * width), MAX_BLOCK_BYTES)
        skip, reported = self.layout.offset, 0
        with self.file.open() as file, ExitStack() as stack:
            raw = file if self.content is None else pa.BufferReader(self.content)
            read = ((b, raw.tell()) for b in read_blocks(raw, self.path, self.encoding, size))
            blocks = read_ahead(read, threads if self.is_long else 1)
            for block, position in stack.enter_context(closing(blocks)):
                block, skip = block[skip:], max(skip - len(block), 0)
                report(position - reported)
                reported = position
                if block:
                    yield block
            report(self.size - reported)
            yield b""


def split_text(
    file: InputFile,
    raw: pa.NativeFile,
    columns: Sequence[str],
    encoding: str,
    sheet: tuple[str, bytes] | None = None,
) -> tuple[pa.Schema, list[Part]]:
    """A text file is one part, since only its start is known to be the start of a row.

    For a workbook, `sheet` has the name of the sheet and its text.
    """
    column = next((name for name in columns if name != "*"), None)
    blocks = read_blocks(raw, file.name, encoding, HEAD_BYTES)
    layout, has_rows = find_layout(blocks, file.name, column)
    if len(layout.names) > MAX_COLUMNS:
        raise InputError(
            f"{file.name} has {len(layout.names):,} columns, more than the limit of {MAX_COLUMNS:,}"
        )
    title, content = sheet or (None, None)
    part = TextPart(
        path=file.name,
        size=file.size if content is None else len(content),
        decimal=layout.decimal,
        sheet=title,
        file=file,
        layout=layout,
        encoding=encoding,
        content=content,
    )
    return pa.schema([(name, pa.string()) for name in layout.names]), [part] if has_rows else []
