"""The predictor ``spectrum``: a ridge regression on every bin of every spectrum near maximum."""
