"""The model, its file and the bundled models."""
