"""Supernovae: their names, their consensus properties, and which of their data are current."""
