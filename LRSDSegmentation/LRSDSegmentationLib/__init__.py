"""The Slicer side: the scene in and out, the worker process, and the panel. All logic is in `lrsd`."""
