"""Analyses of FPCA scores across supernovae: distance models, correlations and classification."""
