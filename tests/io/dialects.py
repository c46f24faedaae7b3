"""Random tables, written as programs and people write them, and damaged as files are."""

import bz2
import gzip
import lzma
from collections import Counter
from dataclasses import dataclass

import pyarrow as pa

from fastmix.base.errors import InputError
from fastmix.io import open_source

WORDS = ["kinase", "é", "NA", "5'UTR", "a b", "a,b", "a;b", "x|y", '3" end', "C:\\d", "two\nlines"]
COMPRESSIONS = [
    gzip.compress,
    lambda text: gzip.compress(text) + bytes(100),
    lambda text: bz2.compress(text, 1),
    lambda text: lzma.compress(text, preset=0),
    lambda text: pa.compress(text, "zstd", asbytes=True),
]


@dataclass
class Sample:
    names: list
    rows: list
    separator: str
    ending: str
    quoting: str  # "needed", "text" (as R quotes) or "all".
    escape: str
    row_names: bool
    above: list
    mark: str

    @classmethod
    def draw(cls, rng):
        separator, quoting = rng.choice(",\t;| "), rng.choice(["needed", "text", "all"])
        row_names = rng.random() < 0.3
        escape = "\\" if quoting == "text" and rng.random() < 0.5 else '"'
        comma = separator != "," and rng.random() < 0.3
        words = rng.sample(WORDS, rng.randint(1, 4))
        words = [w for w in words if escape == '"' or "\n" not in w] or ["x"]
        kinds = {
            "z": lambda: "NA" if rng.random() < 0.05 else number(),
            "se": lambda: number(),
            "n": lambda: str(rng.randrange(500)),
            "note": lambda: rng.choice(words),
            "alias": lambda: rng.choice(["", "", "p53"]),
        }

        def number():
            return f"{rng.gauss(0, 2):.4f}".replace(".", "," if comma else ".")

        names = ["z", *rng.sample(list(kinds)[1:], rng.randint(0, 4))]
        rng.shuffle(names)
        rows = [[kinds[name]() for name in names] for _ in range(rng.choice([8, 30, 260]))]
        if row_names or rng.random() < 0.7:
            spelled = rng.choice(["g{}", "{}", "100.{}"] if row_names else ["g{}", "{}"])
            rows = [[spelled.format(index + 11), *row] for index, row in enumerate(rows)]
            names = ["" if row_names else "id", *names]
        above = rng.choice([[], [], [], ["# made today", "#"], ["Results of z", ""], ["", "Table"]])
        ending, mark = rng.choice(["\n", "\n", "\r\n", "\r"]), rng.choice(["", "", "\ufeff"])
        return cls(names, rows, separator, ending, quoting, escape, row_names, above, mark)

    def cell(self, text):
        is_number = text == "NA" or text.lstrip("-").replace(",", "").replace(".", "").isdigit()
        needed = any(sign in text for sign in self.separator + '"\n')
        needed |= not text and self.separator == " "
        if needed or self.quoting == "all" or (self.quoting == "text" and not is_number):
            return '"' + text.replace('"', self.escape + '"') + '"'
        return text

    def line(self, row):
        return self.separator.join(map(self.cell, row))

    def lines(self):
        """What stands above the rows, and the rows."""
        header = self.line(self.names[self.row_names :])
        return [*self.above, header], list(map(self.line, self.rows))

    def text(self, lines):
        return self.mark + "".join(line + self.ending for line in lines)


def damaged(sample, damage, rng):
    """The text of a file, and the rows that it still holds."""
    top, lines = sample.lines()
    rows, width = [list(row) for row in sample.rows], len(sample.names)
    at = rng.randrange(len(lines))
    if damage == "joined":
        return sample.text(top + lines[:at]) + sample.text(top + lines[at:]), rows
    if damage == "gaps":
        for gap in rng.choices(["", sample.separator * (width - 1), "#note"], k=3):
            lines.insert(rng.randrange(len(lines) + 1), gap)
    elif damage == "footer":
        total = ["Total", *["12.5"] * (width - 1)]
        footers = [["Source: the lab"], ["", "Summary,z", "mean,0.4"], ["# done"]]
        lines += rng.choice([*footers, [sample.line(total)]])
    elif damage == "quotes":
        column = rng.randrange(width)
        for index, form in zip(sorted(rng.sample(range(len(rows)), 2)), ['"a', 'b"'], strict=True):
            column = column if rng.random() < 0.8 else rng.randrange(width)
            cells = list(map(sample.cell, rows[index]))
            cells[column] = rows[index][column] = form
            lines[index] = sample.separator.join(cells)
    elif damage == "fused" and at and width > 1:
        lines[at - 1 : at + 1] = [lines[at - 1] + sample.separator + lines[at]]
    elif damage == "short" and width > 2:
        lines[at] = sample.line(rows[at][:-1])
    elif damage == "long":
        lines[at] = sample.line(["x", *rows[at]])
    elif damage == "header below" and at:
        top, lines = top[:-1], [*lines[:at], top[-1], *lines[at:]]
    return sample.text(top + lines), rows


def read(path, column="z"):
    """The names, the rows and the number of skipped lines; or None, if refused in one line."""
    try:
        source, skipped, rows = open_source(path, [column]), Counter(), []
        name = source.resolve(column)
        for batch in source.parts[0].accounting(skipped, []).batches():
            batch.numbers(name)
            rows += map(list, zip(*batch.table.to_pydict().values(), strict=True))
    except InputError as error:
        assert len(str(error).splitlines()) == 1
        return None
    return source.names, rows, skipped.total()
