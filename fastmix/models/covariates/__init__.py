"""A mixture whose share and signal vary with covariates, and with the side of the statistic."""
