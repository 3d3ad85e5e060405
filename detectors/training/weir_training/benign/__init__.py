"""Gathers benign Windows programs from their makers' packages: python -m weir_training.benign FOLDER."""
