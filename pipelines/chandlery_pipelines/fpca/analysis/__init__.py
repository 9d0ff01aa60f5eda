"""Analyses of fitted scores: distance models, correlations and spectral classification."""
