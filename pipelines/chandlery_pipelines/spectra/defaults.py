"""Defaults that the command line needs at start-up. This module must not import NumPy."""

DEFAULT_RANGE = (3690.0, 7060.0)
"""Å: the 98 bins that most optical spectrographs cover at low redshift."""
