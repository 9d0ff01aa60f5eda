"""The compiled χ² minimization that fits a distance model."""
