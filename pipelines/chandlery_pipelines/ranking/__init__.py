"""Distance models, cross-validated and ranked (Blondin, Mandel & Kirshner 2011: B11).

The entry points are in ``run``. They take a ``sample.Sample``, model names (``models``) and
``settings.Settings``, and return the records of ``results``. The subpackages are:

predictors
    The values and covariances of a model's predictors.
fitting
    The compiled χ² minimization.
validation
    Folds, cross-validation and the scores of held-out residuals.
search
    Scans of model families, their division into chunks, and the verdict.
large_sample
    The shortcuts of a ratio scan on thousands of supernovae.
whole_spectrum
    The predictor ``spectrum``, which is fitted by ridge regression.
power
    The rate at which the verdict detects an injected gain.
storage
    The versioned formats in which a run is stored.
"""
