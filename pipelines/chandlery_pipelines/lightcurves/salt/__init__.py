"""The SALT2 and SALT3 light-curve models: tabulation, prediction and fitting."""
