"""The public functions: the only place that joins passes to models."""
