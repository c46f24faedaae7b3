"""Estimators of the non-null share under stochastic dominance (Wu, Abedin and Nettleton, 2018)."""
