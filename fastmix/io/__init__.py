"""Read and write tables in bounded memory. Nothing here knows any statistics."""

from .atomic import atomic_output
from .batch import Batch, Part
from .filters import Filter
from .frames import label_array
from .inputs import held, is_table
from .labels import GroupFinder, group_key, group_name, label_order
from .output import (
    check_apart,
    check_output,
    check_side_output,
    survey_for,
    write_output,
    write_table,
)
from .source import Source, open_source
from .spelling import LOWER_BOUNDS, PVALUE_BOUNDS
from .standard_output import destination
from .text_types import NO_SURVEY, Survey

__all__ = [
    "LOWER_BOUNDS",
    "NO_SURVEY",
    "PVALUE_BOUNDS",
    "Batch",
    "Filter",
    "GroupFinder",
    "Part",
    "Source",
    "Survey",
    "atomic_output",
    "check_apart",
    "check_output",
    "check_side_output",
    "destination",
    "group_key",
    "group_name",
    "held",
    "is_table",
    "label_array",
    "label_order",
    "open_source",
    "survey_for",
    "write_output",
    "write_table",
]
