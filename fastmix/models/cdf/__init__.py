"""The c.d.f. method, which is the default."""
