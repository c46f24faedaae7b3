"""Mixtures of shifted copies of one symmetric distribution."""
