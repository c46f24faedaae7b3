"""Statistics, with no files."""
