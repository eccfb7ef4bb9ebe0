"""Couinaud's eight liver segments: the planes between them, and a learned estimate of those from the liver's shape."""
