"""What the mouse does in the views: one file for each tool, listed in `registry.py`."""
