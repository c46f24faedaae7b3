"""Shifted copies of one symmetric distribution (Hunter, Wang and Hettmansperger, 2006)."""
