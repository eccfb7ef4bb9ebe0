"""Outlining one lesion from clicks or a diameter, with a small learned U-Net."""
