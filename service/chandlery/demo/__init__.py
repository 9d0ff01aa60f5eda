"""An end-to-end demonstration on built-in data, in a separate survey."""
