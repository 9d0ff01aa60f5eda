"""Finding absorption features in a smoothed spectrum, and measuring their profiles."""
