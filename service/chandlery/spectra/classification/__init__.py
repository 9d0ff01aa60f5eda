"""The quick look: the type, redshift and phase of a new spectrum."""
