"""Fits the malware family model to tables derived from Microsoft's BIG 2015 set. See docs/models/family.md."""
