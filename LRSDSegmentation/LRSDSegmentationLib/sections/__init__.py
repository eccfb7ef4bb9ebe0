"""One presenter for each section of the panel."""
