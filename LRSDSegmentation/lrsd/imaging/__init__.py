"""Reading scans, grids, registration, meshes and metrics."""
