"""The rate at which the verdict detects a gain that is injected into a sample's magnitudes."""
