"""FPCA of the survey's light curves: stored bases, and the scores fitted with them."""
