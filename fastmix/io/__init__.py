"""Read and write tables in bounded memory. Nothing here knows any statistics."""

from .atomic import atomic_output
from .batch import Batch, Part
from .filters import Filter
from .inputs import held, is_table
from .listing import natural_key
from .output import check_output, check_side_output, survey_for, write_output, write_table
from .source import Source, open_source
from .text_types import NO_SURVEY, Survey

__all__ = [
    "NO_SURVEY",
    "Batch",
    "Filter",
    "Part",
    "Source",
    "Survey",
    "atomic_output",
    "check_output",
    "check_side_output",
    "held",
    "is_table",
    "natural_key",
    "open_source",
    "survey_for",
    "write_output",
    "write_table",
]
