"""The values and covariances of the predictors of a model."""
