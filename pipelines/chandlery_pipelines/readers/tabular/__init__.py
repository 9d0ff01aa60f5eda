"""Parsing of delimited text, ECSV and FITS tables into one ``Table`` type."""
