"""Where annotated rows go."""
