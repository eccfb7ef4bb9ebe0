"""Labelled scans for training and measuring, and the synthetic patient."""
