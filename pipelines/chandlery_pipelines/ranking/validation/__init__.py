"""Folds, cross-validation and the scores of held-out residuals."""
