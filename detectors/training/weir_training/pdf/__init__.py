"""Fits and compares models of PDF files. docs/pdf.md is the manual."""
