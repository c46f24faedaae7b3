"""Run the benchmarks, and rewrite the tables of docs/benchmarks.md and its chart.

`python -m bench` runs everything. Further arguments go to pytest, as in `-k "not 1e9"` or
`bench/test_kde.py`; tables that were not rerun stay as they are. Every table is printed, and the
page gets those in `SHOWN`.
"""

import json
import platform
import re
import subprocess
import sys
import tempfile
from importlib.metadata import PackageNotFoundError, version
from itertools import groupby
from pathlib import Path

ROOT = Path(__file__).parents[1]
PAGE = ROOT / "docs" / "benchmarks.md"
CHART = ROOT / "docs" / "images" / "speed.png"
START, END = "<!-- tables: written by `python -m bench` -->\n", "<!-- end of tables -->\n"
PACKAGES = "numpy scipy numba pyarrow polars pandas KDEpy pragmastat distributed"
# The tables that a user would choose by. The others are for finding regressions.
SHOWN = (
    "Machine",
    "Fit and score 20,000 z-values in memory",
    "Fit and score 10,000,000 z-values in memory",
    "Score 1e7 rows of Parquet, whole process",
    "Score 1e8 rows of Parquet, whole process",
    "Score 20,000 groups of 500 rows, whole process",
    "Score a folder of Parquet on a Dask cluster",
    "Start-up",
    "One bootstrap replicate at n = 1,000,000",
    "kde, 1e+07 normal values",
    "kde, 1e+04 cauchy values",
    "Two-component location fit of 1e3 values",
    "Hodges-Lehmann of 1e7 values",
)
R_VERSIONS = """cat("R", format(getRversion())); for (p in c("qvalue", "fdrtool", "mixtools"))
if (nzchar(system.file(package = p))) cat(",", p, format(packageVersion(p)))"""


def seconds(entry):
    info = entry["extra_info"]
    return info.get("seconds", entry["stats"]["median"]) / info.get("calls", 1)


def label(entry):
    named = entry["params"] or {}
    options = [entry["extra_info"].get("label"), *map(named.get, ("tool", "case", "shape"))]
    return next(filter(None, options), entry["name"].removeprefix("test_"))


def duration(value):
    scale, unit = (1, "s") if value >= 1 else (1e3, "ms") if value >= 1e-3 else (1e6, "µs")
    return f"{float(f'{value * scale:.3g}'):g} {unit}"


def markdown(header, rows):
    lines = [header, ["---"] * len(header), *rows]
    return "".join(f"| {' | '.join(line)} |\n" for line in lines)


def comparison(entries):
    header = ["", "Time", "Against the first", "Peak MB"]
    rows = [
        [
            label(entry),
            duration(seconds(entry)),
            f"{float(f'{seconds(entry) / seconds(entries[0]):.3g}'):,g}x",
            str(entry["extra_info"].get("peak_mb", "")),
        ]
        for entry in entries
    ]
    width = 4 if any(row[3] for row in rows) else 3
    return markdown(header[:width], [row[:width] for row in rows])


def breadth(entries):
    sizes = sorted({entry["extra_info"]["n"] for entry in entries})
    rows = []
    for row, cells in groupby(entries, lambda entry: entry["extra_info"]["row"]):
        times = {cell["extra_info"]["n"]: duration(seconds(cell)) for cell in cells}
        rows.append([*row, *(times.get(n, "") for n in sizes)])
    return markdown(["Interface", "Operation", "Shape", *(f"{n:,}" for n in sizes)], rows)


def environment(machine):
    versions = [f"Python {platform.python_version()}"]
    for package in PACKAGES.split():
        try:
            versions.append(f"{package} {version(package)}")
        except PackageNotFoundError:
            continue
    try:
        versions.append(subprocess.check_output(["Rscript", "-e", R_VERSIONS], text=True))
    except FileNotFoundError:
        versions.append("no R")
    cpu = machine["cpu"]
    return (
        f"{cpu['count']} cores of {cpu['brand_raw']}, {machine['system']}. {', '.join(versions)}.\n"
    )


def draw_chart(tables):
    """fastmix beside the fastest peer, in every table that has both."""
    from matplotlib.figure import Figure

    ratios = {}
    for title, text in tables.items():
        rows = re.findall(r"^\| (.+?) \| .+? \| ([\d.,]+)x \|", text, re.MULTILINE)
        peers = [(float(r.replace(",", "")), name) for name, r in rows if "fastmix" not in name]
        if peers and rows[0][0].startswith("fastmix") and title != "Start-up":
            ratio, peer = min(peers)
            ratios[f"{title}\nagainst {peer}"] = ratio
    figure = Figure(figsize=(8, 0.8 + 0.42 * len(ratios)), layout="constrained")
    ax = figure.subplots()
    bars = ax.barh(list(ratios), [ratio - 1 for ratio in ratios.values()], left=1, color="#2a6f97")
    ax.bar_label(bars, [f"{ratio:,g}x" for ratio in ratios.values()], padding=3, fontsize=8)
    ax.set(xscale="log", xlabel="The fastest peer's time over fastmix's")
    ax.margins(x=0.12, y=0.01)
    ax.invert_yaxis()
    ax.tick_params(labelsize=8)
    ax.spines[["top", "right"]].set_visible(False)
    figure.savefig(CHART, dpi=100)


def sections(tables):
    return "".join(f"\n### {title}\n\n{table}" for title, table in tables.items())


def rewrite_page(measured):
    before, _, rest = PAGE.read_text(encoding="utf-8").partition(START)
    old, _, after = rest.partition(END)
    tables = dict(re.findall(r"^### (.+)\n\n((?:.+\n)+)", old, re.MULTILINE)) | measured
    shown = {title: tables[title] for title in SHOWN}
    PAGE.write_text(f"{before}{START}{sections(shown)}\n{END}{after}", encoding="utf-8")
    draw_chart(shown)


def main(arguments):
    with tempfile.TemporaryDirectory() as folder:
        results = Path(folder, "results.json")
        paths = [] if arguments and arguments[0].startswith("bench/") else ["bench"]
        options = ["-q", "--benchmark-quiet", f"--benchmark-json={results}", *paths, *arguments]
        status = subprocess.call([sys.executable, "-m", "pytest", *options], cwd=ROOT)
        report = json.loads(results.read_text())
    groups = {}
    for entry in report["benchmarks"]:
        groups.setdefault(entry["group"], []).append(entry)

    tables = {"Machine": environment(report["machine_info"])}
    for title, entries in groups.items():
        tables[title] = (breadth if title == "Breadth" else comparison)(entries)
    print(sections(tables))
    rewrite_page(tables)
    return status


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
