"""Scans and label maps in: formats, checks and limits."""
