"""Published data, and simulations with a known truth."""

from .published import FrequencyTable, faithful, grain, malaria
from .simulation import Simulation, simulate

__all__ = ["FrequencyTable", "Simulation", "faithful", "grain", "malaria", "simulate"]
