"""The exponential tilt, by maximum likelihood or minimum Hellinger distance."""
