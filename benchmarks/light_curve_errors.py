"""The robustness of SALT fits, and the coverage of SALT and FPCA errors.

Simulations always run. The other measurements need the real light curves.
"""

from collections import Counter, defaultdict
from contextlib import suppress
from dataclasses import replace
from itertools import combinations, product

import numpy as np

from benchmarks.harness import get_real_data_directory
from benchmarks.salt import load_real_cases, read_files, select_passing_fits, simulate_curve
from chandlery.lightcurves.forecast import ASSUMED_MW_EBV
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.excess import EXCESS_ERRORS
from chandlery_pipelines.fpca.fitting.band_fit import fit_band
from chandlery_pipelines.fpca.fitting.colors import (
    FittedBand,
    build_color_track,
    compute_color_at_maximum,
    fit_cmagic,
)
from chandlery_pipelines.fpca.training.train import train_basis
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.rest_frame import compute_rest_photometry
from chandlery_pipelines.lightcurves.salt.first_points import estimate_peak
from chandlery_pipelines.lightcurves.salt.fit import TooFewPoints, fit_salt
from chandlery_pipelines.lightcurves.salt.kernels import compute_relative_variance
from chandlery_pipelines.lightcurves.salt.local_fit import FIT_PHASE_RANGE
from chandlery_pipelines.lightcurves.salt.model import load_model
from chandlery_pipelines.lightcurves.salt.photometric_redshift import fit_salt_and_redshift
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters, predict_rest_magnitude
from chandlery_pipelines.lightcurves.salt.projection import project_model
from chandlery_pipelines.simulation.model import build_toy_model

SALT_NAMES = ("t0", "mb", "x1", "c")
BAND_FIT_NAMES = ("t_peak", "m_peak", "score1", "score2", "score3", "score4", "dm15")
CUTOFFS = {
    "Rises up to -5 d": lambda curve, t0: t0 - 5,
    "First nights": lambda curve, t0: curve.mjd[curve.detected].min() + 0.5,
}
KNOWN_INPUTS = {
    "nothing": lambda case: (None, ASSUMED_MW_EBV),
    "E(B-V)": lambda case: (None, case.mw_ebv),
    "z and E(B-V)": lambda case: (case.z, case.mw_ebv),
}


def get_salt_values(fit):
    return np.array([fit.params.t0, fit.mb, fit.params.x1, fit.params.c])


def get_salt_errors(fit):
    return np.array([fit.t0_err, fit.mb_err, fit.x1_err, fit.c_err])


def simulate_salt_pulls(model, error, trial_count, rng):
    """Compute (fit - truth) / noise error, with the relative flux error ``error``."""
    pulls = []
    for _ in range(trial_count):
        x1, c, z = rng.uniform((-2, -0.1, 0.01), (1.5, 0.4, 0.08))
        truth = SaltParameters(55000.0, 0.005, x1, c, z, 0.05)
        curve = simulate_curve(model, truth, np.arange(-10, 40, 3) + rng.uniform(0, 3), error=error)
        projection = project_model(model, curve.bands, z, truth.mw_ebv, Dust.SF11_F99)
        variance = compute_relative_variance(
            projection, curve.band, truth.compute_phase(curve.mjd), np.array([0, 0, x1, c])
        )
        scatter = (
            rng.normal(1, np.sqrt(variance)) * rng.normal(1, projection.dispersion)[curve.band]
        )
        curve = replace(curve, flux=rng.normal(curve.flux * scatter, curve.flux_err))
        fit = fit_salt(model, curve, z, truth.mw_ebv)
        expected = [truth.t0, predict_rest_magnitude(model, truth, "B", 0.0), x1, c]
        pulls.append((get_salt_values(fit) - expected) / fit.noise_errors)
    return np.array(pulls)


def simulate_fpca_pulls(templates, error, trial_count, rng):
    """Compute (fit - truth) / noise error in B, for scores drawn from the template's prior."""
    template, pulls = replace(templates["B"], scatter=0.0), []
    while len(pulls) < trial_count:
        scores = rng.multivariate_normal(template.score_mean, template.score_cov)
        if (template.shape_constraints @ np.append(1, scores)).min() < 0:
            continue
        phase = np.append(rng.uniform(-9, -3, 2), rng.uniform(-3, 48, 12))
        mag = rng.normal(15 + template.evaluate_curve(scores, phase), error)
        curve = BandCurve("sim", "B", 0.0, 55000.0, 55000 + phase, mag, np.full(14, error))
        with suppress(CannotDerive):
            values, errors = get_band_fit_values(fit_band(curve, template))
            expected = [55000, 15, *scores, template.evaluate_curve(scores, 15.0)]
            pulls.append((values - expected) / errors)
    return np.array(pulls)


def get_band_fit_values(fit):
    return np.array([[fit.t_peak, fit.m_peak, *fit.scores, fit.dm15], [*fit.errors, fit.dm15_err]])


def count_mistyped_outcomes(model, passing, point_count, rng):
    """Move ``point_count`` consecutive fitted points of a band by 1 to 5 mag, and refit."""
    outcomes = Counter()
    for case, clean in passing:
        curve, phase = case.curve, clean.params.compute_phase(case.curve.mjd)
        is_fitted = np.isin([band.name for band in curve.bands], clean.bands)[curve.band]
        is_fitted &= curve.detected & (phase > FIT_PHASE_RANGE[0]) & (phase < FIT_PHASE_RANGE[1])
        index = rng.choice(np.flatnonzero(is_fitted))
        distance = np.where(curve.band == curve.band[index], np.abs(phase - phase[index]), np.inf)
        scale = np.ones(phase.size)
        magnitudes = rng.uniform(1, 5) * rng.choice([-1, 1])
        scale[np.argsort(distance)[:point_count]] = 10 ** (0.4 * magnitudes)
        curve = replace(curve, flux=curve.flux * scale, flux_err=curve.flux_err * scale)
        outcome = "fail"
        for _, fit in select_passing_fits(model, [case._replace(curve=curve)]):
            shifts = np.abs(get_salt_values(fit) - get_salt_values(clean))[:2]
            outcome = "same" if (shifts <= (0.5, 0.03)).all() else "different"
        outcomes[outcome] += 1
    return outcomes


def count_late_start_outcomes(model, passing, first_phase):
    """Drop the points before ``first_phase``, and count peaks that move by 2.5 d and 3σ."""
    outcomes = Counter()
    for case, clean in passing:
        phase = clean.params.compute_phase(case.curve.mjd)
        if phase[case.curve.detected].min() < -2:
            outcome = "no phase"
            with suppress(CannotDerive):
                fit = case._replace(curve=case.curve.select_points(phase > first_phase)).fit(model)
                if not fit.phase_reason:
                    is_wrong = abs(fit.params.t0 - clean.params.t0) > max(2.5, 3 * fit.t0_err)
                    outcome = ("wrong" if is_wrong else "right") + " and passes" * fit.passes
            outcomes[outcome] += 1
    return outcomes


def predict_peak(model, curve, z, mw_ebv):
    """Return t0 and its error as the forecast does (NaN if none), and whether a fit gave them."""
    with suppress(CannotDerive):
        try:
            if z is None:
                fit, _ = fit_salt_and_redshift(model, curve, mw_ebv)
            else:
                fit = fit_salt(model, curve, z, mw_ebv)
        except TooFewPoints:
            estimate = estimate_peak(model, curve, z, mw_ebv)
            return estimate.params.t0, estimate.t0_err, False
        return fit.params.t0, fit.t0_err, True
    return np.nan, np.nan, False


def predict_peaks(model, passing, cutoff="Rises up to -5 d", known="nothing"):
    """Return the offsets from the final t0, their errors, and which of them are from fits."""
    rows = []
    for case, clean in passing:
        final_t0 = clean.params.t0
        curve = case.curve.select_points(case.curve.mjd < CUTOFFS[cutoff](case.curve, final_t0))
        if curve.detected.any():
            t0, *rest = predict_peak(model, curve, *KNOWN_INPUTS[known](case))
            rows.append((abs(t0 - final_t0), *rest))
    return map(np.array, zip(*rows, strict=True))


def report_peak_predictions(model, passing):
    for cutoff, known in product(CUTOFFS, KNOWN_INPUTS):
        offsets, errors, _ = predict_peaks(model, passing, cutoff, known)
        print(f"{cutoff}, given {known}: {np.sum(offsets < 2)} of {offsets.size} within 2 d")
        report_coverage("  Dated", ["t0"], (offsets / errors)[np.isfinite(offsets)])


def compute_pair_pulls(measurements):
    """Compare each two of a supernova's (key, value, error) rows with the same key."""
    groups = defaultdict(list)
    for key, value, error in measurements:
        groups[key].append((value, error))
    return np.array(
        [
            (first[0] - second[0]) / np.hypot(first[1], second[1])
            for group in groups.values()
            for first, second in combinations(group, 2)
        ]
    )


def build_band_curves(model, passing):
    """Yield each light curve's rest-frame bands."""
    for case, fit in passing:
        rest = compute_rest_photometry(model, fit.params, case.curve)
        columns = np.array([rest.mjd, rest.mag, rest.mag_err])
        yield [
            BandCurve(case.name, band, case.z, fit.params.t0, *columns[:, rest.band == band])
            for band in sorted(set(rest.band.tolist()))
        ]


def measure_fpca_quantities(curves, templates):
    """Yield (quantity, band, value, noise error) for the rest-frame bands of one light curve."""
    fitted = {}
    for curve in curves:
        with suppress(CannotDerive):
            fit = fit_band(curve, templates[curve.band])
            fitted[curve.band] = FittedBand(curve, templates[curve.band], fit)
            for name, *value in zip(BAND_FIT_NAMES, *get_band_fit_values(fit), strict=True):
                yield name, curve.band, *value
    if fitted.keys() >= {"B", "V"}:
        with suppress(CannotDerive):
            yield "color", "", *compute_color_at_maximum(fitted["B"], fitted["V"])
            line = fit_cmagic(build_color_track(fitted["B"], fitted["V"]))
            yield "slope", "", line.slope, line.slope_err
            yield "b_bv", "", line.b_bv, line.b_bv_err


def report_coverage(label, names, pulls):
    coverage = np.mean(np.abs(pulls).reshape(len(pulls), -1) < 1, axis=0)
    columns = ", ".join(f"{name} {value:.0%}" for name, value in zip(names, coverage, strict=True))
    print(f"{label} ({len(pulls)}), within 1σ: {columns}", flush=True)


def report_robustness(model, passing, rng):
    for point_count in (1, 2):
        outcomes = count_mistyped_outcomes(model, passing * 2, point_count, rng)
        print(f"{point_count} mistyped: {dict(outcomes)}", flush=True)
    for first_phase in (3, 6, 10, 20):
        outcomes = count_late_start_outcomes(model, passing, first_phase)
        print(f"Starting after +{first_phase} d: {dict(outcomes)}", flush=True)


def report_repeated_salt_fits(passing):
    for label, get_errors in (("noise", lambda fit: fit.noise_errors), ("total", get_salt_errors)):
        rows = [(case.name, get_salt_values(fit), get_errors(fit)) for case, fit in passing]
        report_coverage(f"SALT, two instruments, {label}", SALT_NAMES, compute_pair_pulls(rows))


def report_fpca_errors(model, passing, rng):
    light_curves = list(build_band_curves(model, passing))
    templates = train_basis([curve for curves in light_curves for curve in curves]).templates
    for error in (0.01, 0.1):
        pulls = simulate_fpca_pulls(templates, error, 1000, rng)
        report_coverage(f"FPCA, simulated at {error} mag", BAND_FIT_NAMES, pulls)
    measurements = defaultdict(list)
    for curves in light_curves:
        for name, band, value, error in measure_fpca_quantities(curves, templates):
            measurements[name].append(((curves[0].name, band), value, error))
    for name, rows in measurements.items():
        excess = np.array([0.0, EXCESS_ERRORS.get(name, 0.0)])
        pulls = compute_pair_pulls((*row[:2], np.hypot(row[2], excess)) for row in rows)
        report_coverage(f"FPCA {name}, two instruments", ("noise", "total"), pulls)


def main():
    rng, data_directory = np.random.default_rng(1), get_real_data_directory()
    model = load_model(
        read_files(data_directory / "salt/salt2-4.tar.gz")[0].model
        if data_directory
        else build_toy_model()
    )
    for error in (0.01, 0.15):
        pulls = simulate_salt_pulls(model, error, 1000, rng)
        report_coverage(f"SALT, simulated at {error:.0%} in flux", SALT_NAMES, pulls)
    if data_directory:
        passing = list(select_passing_fits(model, load_real_cases(data_directory)))
        report_robustness(model, passing, rng)
        report_peak_predictions(model, passing)
        report_repeated_salt_fits(passing)
        report_fpca_errors(model, passing, rng)


if __name__ == "__main__":
    main()
