"""Segmenting a whole folder of scans."""
