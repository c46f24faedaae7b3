"""Shrinkage of effects: a point null plus a mixture of normals."""
