"""Convex solvers: arrays in, arrays out."""
