"""The front end that Slicer drives: a process that searches and trains while the window stays live."""
