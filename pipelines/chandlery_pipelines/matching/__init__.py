"""Matching a spectrum against templates by cross-correlation (Blondin & Tonry 2007)."""
