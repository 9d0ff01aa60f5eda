"""Construction of a basis, from light curves or from published templates."""
