"""Simulation studies of the estimators, on the published models or your own."""

from .influence import influence_study
from .models import Model
from .table import Table

__all__ = ["Model", "Table", "influence_study"]
