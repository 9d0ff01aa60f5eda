"""Parsing that all formats share: text, scalar values, units, headers and claims."""
