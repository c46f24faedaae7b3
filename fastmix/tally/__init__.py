"""Counts in bins: all that a model sees of the data."""
