"""Readers of light curves, and of the bands and standard stars that calibrate them."""
