"""Fits of a basis to light curves, and the colors derived from them."""
