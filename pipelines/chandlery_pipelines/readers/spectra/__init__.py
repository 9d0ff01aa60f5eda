"""Readers of spectra in text, ECSV and FITS files."""
