"""Scans of model families, their division into chunks, and the verdict."""
