"""The default sample of the FPCA distance models."""

from chandlery.samples.cuts import Cuts

MODEL_CUTS = Cuts(z_min=0.01, max_color=None, spectra=False)
"""The paper's redshift limit. The models apply their own cuts on B - V instead of SALT's c."""
