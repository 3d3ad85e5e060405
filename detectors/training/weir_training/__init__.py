"""Fits weir's models and writes model bundles."""
