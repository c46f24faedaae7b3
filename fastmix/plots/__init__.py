"""Plots and the HTML report. matplotlib is imported only when something is drawn."""

from .bootstrap import plot_bootstrap
from .canvas import require_matplotlib
from .dominance import plot_fit
from .influence import check_figure, plot_influence, save_influence
from .location import plot_location
from .report.write import write_report
from .shrinkage import plot_shrinkage

__all__ = [
    "check_figure",
    "plot_bootstrap",
    "plot_fit",
    "plot_influence",
    "plot_location",
    "plot_shrinkage",
    "require_matplotlib",
    "save_influence",
    "write_report",
]
