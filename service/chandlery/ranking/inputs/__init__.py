"""Loading the input arrays of a run from the survey, with their provenance."""
