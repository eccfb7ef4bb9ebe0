"""The panel: one presenter for each of its sections."""
