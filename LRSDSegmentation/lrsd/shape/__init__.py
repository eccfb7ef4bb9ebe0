"""LRSD-SM, the shape model, and the surface search that uses it."""
