"""Simulation studies of the estimators, on the published models or your own."""

from .estimation import estimation_study
from .influence import influence_study
from .ks import ks_study
from .location import location_study
from .models import Model
from .table import Table

__all__ = ["Model", "Table", "estimation_study", "influence_study", "ks_study", "location_study"]
