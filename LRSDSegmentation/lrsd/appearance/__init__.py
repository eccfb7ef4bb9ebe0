"""The learned appearance model: a cascade of small voxel classifiers."""
