"""Volumes, regions, meshes, registration and metrics."""
