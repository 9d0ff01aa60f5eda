"""Correlations of predictors and flux ratios with magnitudes and light-curve parameters."""
