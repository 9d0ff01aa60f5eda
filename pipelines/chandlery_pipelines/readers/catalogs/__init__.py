"""Readers of supernova catalogs and of values from the literature."""
