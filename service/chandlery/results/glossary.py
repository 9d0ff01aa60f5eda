"""The meanings and print headings of the columns that commands compute."""

from dataclasses import dataclass

from chandlery.results.table import ResultTable


@dataclass(frozen=True, slots=True)
class Term:
    description: str
    symbol: str | None = None
    """The heading in LaTeX. By default it is the column's name."""
    number_format: str | None = None
    """For a printed value that has no error."""


_GLOSSARY = {
    # Supernovae and their light curves
    "name": Term("Name of the object", "Name"),
    "instrument": Term("Instrument or survey", "Instrument"),
    "sn_type": Term("Spectroscopic type", "Type"),
    "ra": Term("Right ascension (J2000)", "R.A."),
    "dec": Term("Declination (J2000)", "Decl."),
    "z_cmb": Term("Redshift in the frame of the CMB", r"$z_\mathrm{CMB}$", ".5f"),
    "z_helio": Term("Heliocentric redshift", r"$z_\mathrm{helio}$", ".5f"),
    "z_hd": Term("Redshift of the Hubble diagram", r"$z_\mathrm{HD}$", ".5f"),
    "z_err": Term("Uncertainty in the redshift", r"$\sigma_z$"),
    "mw_ebv": Term("Galactic reddening E(B-V)", "$E(B-V)$"),
    "mjd": Term("Modified Julian Date of the observation", "MJD"),
    "phase": Term("Rest-frame time since B maximum", "Phase", ".1f"),
    "t0": Term("Modified Julian Date of B maximum", "$t_0$", ".2f"),
    "mb": Term("Rest-frame B magnitude at maximum", "$m_B$"),
    "x1": Term("SALT stretch", "$x_1$"),
    "c": Term("SALT color", "$c$"),
    "dm15": Term("Decline in the 15 d after maximum", r"$\Delta m_{15}$"),
    "chi2": Term("Chi-square of the fit", r"$\chi^2$"),
    "file_name": Term("Name of the file", "File"),
    "indicator": Term("Name of the line indicator", "Indicator"),
    "measured": Term("Measured value", "Value"),
    "reason": Term("Explanation, such as why a value is missing", "Reason"),
    "supernova_id": Term("Number of the supernova in this survey"),
    "spectrum_id": Term("Number of the spectrum in this survey"),
    "spectrum_ids": Term("Numbers of its usable spectra"),
    "cov_mb_x1": Term("Covariance of mb and x1"),
    "cov_mb_c": Term("Covariance of mb and c"),
    "cov_x1_c": Term("Covariance of x1 and c"),
    "v_pec": Term("Peculiar velocity, positive away from us", r"$v_\mathrm{pec}$", ".0f"),
    "host_log_mass": Term("log10 of the host's stellar mass in solar masses", None, ".2f"),
    "cut": Term("The first cut that the supernova fails", "Cut"),
    "band": Term("Photometric band", "Band"),
    "mag": Term("Magnitude", "Magnitude", ".3f"),
    "delta_bv": Term("Difference in B-V between spectrum and photometry", r"$\Delta(B-V)$", ".3f"),
    "ratio": Term("Ratio of the fluxes in two rest-frame bins", "Ratio"),
    "x_wave": Term("Rest wavelength of the numerator's bin", r"$\lambda_X$"),
    "y_wave": Term("Rest wavelength of the denominator's bin", r"$\lambda_Y$"),
    "noise_err": Term("Part of the uncertainty that is due to noise"),
    "expected_v": Term("V magnitude that the fit predicts", "$V$", ".1f"),
    "opens_in": Term("Time until the age window opens", "Opens in", ".1f"),
    "days_left": Term("Time until the age window closes", "Closes in", ".1f"),
    # Scores of models
    "run_id": Term("Number of the run", "Run"),
    "age": Term("Centre of the age window, from B maximum", "Age", "+.1f"),
    "family": Term("Family of models", "Family"),
    "rank": Term("Rank within the family, or among the named models", "Rank"),
    "model": Term("Model, as its predictors joined by +", "Model"),
    "n": Term("Number of supernovae", "$N$"),
    "gamma": Term("Coefficient of the last predictor", r"$\gamma$"),
    "gamma_spread": Term("Standard deviation of gamma over the training sets"),
    "sigma_int": Term("Intrinsic scatter of the fit", r"$\sigma_\mathrm{int}$", ".3f"),
    "wrms": Term("Weighted rms of the Hubble residuals", "WRMS"),
    "wrms_spread": Term("Standard deviation of wrms over the repeats"),
    "sigma_pred": Term("Intrinsic prediction error", r"$\sigma_\mathrm{pred}$"),
    "rho": Term("Correlation coefficient", r"$\rho$", ".2f"),
    "delta": Term("sigma_pred minus the standard model's; negative is better", r"$\Delta$"),
    "nested_wrms": Term("WRMS when the winner is chosen without the held-out fold", "Nested WRMS"),
    "nested_delta": Term("delta when the winner is chosen in that way", r"Nested $\Delta$"),
    "wins": Term("Number of inner selections that the model won", "Wins"),
    "p_value": Term("Probability of such a result by chance", "$p$", ".2g"),
    "pearson": Term("Pearson correlation coefficient", "Pearson $r$"),
    "p_corrected": Term("p_value, corrected for the number of tests", r"$p_\mathrm{corr}$", ".2g"),
    "standard_wrms": Term("WRMS of the standard model on the same supernovae", None, ".3f"),
    "cv_wrms": Term("The model's cross-validated WRMS in its run", None, ".3f"),
    "against": Term("The quantity that the predictor is correlated with", "Against"),
    "accuracy": Term("Fraction of supernovae that are classified correctly", "Accuracy"),
    "majority_rate": Term("Accuracy of always choosing the commonest class", None, ".2f"),
    "term": Term("Predictor, or M for the absolute magnitude", "Term"),
    "coefficient": Term("Fitted coefficient of the term", "Coefficient"),
    "gain": Term("Fraction of sigma_pred that the injected signal explains", "Gain", ".2f"),
    "detection_rate": Term("Fraction of trials that detect a gain", "Detection rate", ".2f"),
    # Distances
    "mu": Term("Distance modulus from the model", r"$\mu$", ".3f"),
    "mu_z": Term("Distance modulus from the redshift", r"$\mu_z$", ".3f"),
    "mu_held_out": Term("Distance modulus from fits that omit it", r"$\mu_\mathrm{out}$", ".3f"),
    "residual": Term("Hubble residual, mu - mu_z", "Residual", ".3f"),
    "residual_spread": Term("Standard deviation of the residual over the repeats"),
    "nested_residual": Term("Residual when the winner too is chosen without it", "Nested", ".3f"),
    "correction": Term("Part of mu from the term spectrum", "Correction"),
    "predictor": Term("The predictor, by name or value", "Predictor"),
    "pull": Term("Held-out residual divided by its uncertainty", "Pull", "+.1f"),
    "outlier": Term("The pull exceeds 3 in size", "Outlier"),
    "in_run": Term("The supernova was in the run's sample", "In run"),
}


def find_term(table: ResultTable, name: str) -> Term:
    """Return the glossary's entry for printing a column, or an empty one."""
    # A view may use `delta` for something else, such as the FPCA models' coefficient.
    is_ambiguous = name == "delta" and name in table.descriptions
    return Term("") if is_ambiguous else _GLOSSARY.get(name, Term(""))


def describe_column(table: ResultTable, name: str) -> str:
    """Return the table's own description of a column, or else that of the glossary."""
    description = table.descriptions.get(name, "")
    # A view's comment can refer to the column before it, which this table may not have.
    if description and not description.startswith(("Its ", "Their ")):
        return description
    if name in _GLOSSARY:
        return _GLOSSARY[name].description
    if name.endswith("_err"):
        return f"Uncertainty in {name.removesuffix('_err')}"
    return description or name.replace("_", " ").capitalize()
