"""Samples: the cuts, the supernovae that pass them, and saved sets of cuts."""
