"""Plots and the HTML report. matplotlib is imported only when something is drawn."""

from .bootstrap import plot_bootstrap
from .canvas import require_matplotlib
from .dominance import plot_fit
from .location import plot_location
from .report import write_report

__all__ = ["plot_bootstrap", "plot_fit", "plot_location", "require_matplotlib", "write_report"]
