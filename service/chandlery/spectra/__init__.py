"""Spectra in the survey: their phases, calibration checks, binned fluxes and flux ratios."""
