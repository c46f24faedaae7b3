"""Delimited text and workbooks, as a source."""
