"""The scatter between instruments that a fit's own errors do not include."""

EXCESS_ERRORS = {"t_peak": 0.3, "m_peak": 0.028, "color": 0.027, "slope": 0.04, "b_bv": 0.03}
"""In days and magnitudes: the scatter beyond their noise between two instruments' fits of one
supernova, divided by √2. Δm15 and the scores have none. ``benchmarks.light_curve_errors`` measures
it, and the views ``survey.fpca_fit`` and ``survey.cmagic`` add it in quadrature."""
