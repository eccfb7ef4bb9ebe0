"""One organ in one scan: locate, initialise, search, refine, find lesions, check."""
