"""Accounting for what a reader does not use: other columns, header keywords and remarks."""
