"""Weighting, masking, quality checks and smoothing, which precede the measurement of features."""
