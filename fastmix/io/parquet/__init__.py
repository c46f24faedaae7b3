"""Parquet, as a source."""
