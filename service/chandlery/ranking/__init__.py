"""Ranking distance models on the survey, storing the runs, and testing them on later data."""
