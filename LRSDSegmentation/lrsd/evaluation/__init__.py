"""Measuring models on labelled scans."""
