"""Read and write tables in bounded memory. Nothing here knows any statistics."""

from .batch import Batch, Part
from .filters import Filter
from .frames import is_frame, label_array
from .inputs import held, is_lazy_frame, is_table
from .labels import GroupFinder, group_key, group_name, label_order
from .paths.atomic import atomic_output
from .sinks.output import open_sink
from .sinks.side import as_batch, check_apart, check_side_output, write_table
from .sinks.sink import Annotation, Sink
from .sinks.sweeps import Sweep
from .source import Source, open_source
from .spelling import LOWER_BOUNDS, PVALUE_BOUNDS
from .text.types import NO_SURVEY, Survey

__all__ = [
    "LOWER_BOUNDS",
    "NO_SURVEY",
    "PVALUE_BOUNDS",
    "Annotation",
    "Batch",
    "Filter",
    "GroupFinder",
    "Part",
    "Sink",
    "Source",
    "Survey",
    "Sweep",
    "as_batch",
    "atomic_output",
    "check_apart",
    "check_side_output",
    "group_key",
    "group_name",
    "held",
    "is_frame",
    "is_lazy_frame",
    "is_table",
    "label_array",
    "label_order",
    "open_sink",
    "open_source",
    "write_table",
]
