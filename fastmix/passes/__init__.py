"""The two passes over a table: count its rows, and annotate them."""
