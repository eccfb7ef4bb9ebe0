"""Segments diseased livers and lungs in CT, tumours included."""
