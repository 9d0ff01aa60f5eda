"""The fraction of flux ratios and line indicators that lie within their stated error of the truth.

python -m benchmarks.spectrum_errors            on simulated spectra
python -m benchmarks.spectrum_errors repeats    on repeated spectra of the survey in CHANDLERY_HOME
"""

import sys
from collections import defaultdict
from itertools import product

import numpy as np
import sncosmo

from chandlery.backend import Backend
from chandlery.db.bulk import fetch_rows
from chandlery_pipelines.lines.indicators import BUILT_IN
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra import grid
from chandlery_pipelines.spectra.binning import RESPONSE_ERR, TILT_FLOOR, bin_spectrum
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE
from chandlery_pipelines.spectra.prepare import prepare_spectrum, rescale_errors
from tests.lines import synthetic
from tests.lines.synthetic import WAVE

TRIAL_COUNT = 100
PREDICTORS = [name for name, indicator in BUILT_IN.items() if indicator.predictor]
BINS = grid.find_bins_between(*DEFAULT_RANGE)
BLUE, RED = BINS[np.array(np.triu_indices(len(BINS), 1))]


def compute_log_ratios(bins):
    """Compute ln R and its variance, as ``survey.flux_ratio`` does, for all default ratios."""
    variance = (
        bins.relative_err[BLUE] ** 2
        + bins.relative_err[RED] ** 2
        + (bins.tilt_err * (grid.TILT[BLUE] - grid.TILT[RED])) ** 2
        + np.abs(bins.scale_variance[BLUE] - bins.scale_variance[RED])
        + 2 * bins.scale_variance[0] * (1 - grid.correlate_response(BLUE, RED))
    )
    log_flux = np.log(np.where(bins.flux > 0, bins.flux, np.nan))
    return log_flux[RED] - log_flux[BLUE], variance


def format_coverage(pulls):
    pulls = np.asarray(pulls)
    return f"{np.mean(np.abs(pulls[np.isfinite(pulls)]) < 1):.0%}"


def simulate_ratio_pulls(flux, snr, rng):
    """Add resampled noise, a tilt that Δ(B-V) measures to ``TILT_FLOOR``, and response errors."""
    truth, _ = compute_log_ratios(bin_spectrum(synthetic.simulate_spectrum(flux, snr)))
    indices = np.arange(grid.N_BINS)
    factor = np.linalg.cholesky(grid.correlate_response(indices[:, None], indices))
    bin_of_pixel = np.searchsorted(grid.EDGES[1:-1], WAVE)
    for _ in range(4 * TRIAL_COUNT):
        tilt, response = rng.normal(0, 0.05), factor @ rng.normal(0, RESPONSE_ERR, grid.N_BINS)
        distorted = flux * np.exp(tilt * grid.compute_tilt(WAVE) + response[bin_of_pixel])
        noisy = synthetic.correlate_noise(
            synthetic.simulate_spectrum(distorted, snr, rng), distorted
        )
        spectrum = rescale_errors(
            prepare_spectrum(Spectrum(WAVE, noisy.flux, noisy.flux_err), 0, 0)
        )
        measured, variance = compute_log_ratios(
            bin_spectrum(spectrum, delta_bv=rng.normal(tilt, TILT_FLOOR))
        )
        yield (measured - truth) / np.sqrt(variance)


def simulate_line_pulls(flux, snr, rng, has_systematics):
    """The truth is the measurement without noise. Yields a row of ``PREDICTORS`` per trial."""
    truth = synthetic.measure_indicators(synthetic.simulate_spectrum(flux, 1e4))
    for _ in range(TRIAL_COUNT):
        distorted = synthetic.add_systematics(flux, rng) if has_systematics else flux
        results = synthetic.measure_indicators(synthetic.simulate_spectrum(distorted, snr, rng))
        measured, total_err, noise_err = np.array([results[n][:3] for n in PREDICTORS], float).T
        expected = np.array([truth[name].measured for name in PREDICTORS], float)
        yield (measured - expected) / (total_err if has_systematics else noise_err)


def measure_simulations():
    rng, hsiao = np.random.default_rng(0), sncosmo.get_source("hsiao-subsampled")
    fluxes = [synthetic.evaluate_model(), *hsiao.flux([-5, 0, 5], WAVE)]
    for snr in (7, 80):
        print(
            f"S/N {snr}: ratio_err", format_coverage([*simulate_ratio_pulls(fluxes[2], snr, rng)])
        )
        for column, has_systematics in (("noise_err", False), ("measured_err", True)):
            pulls = np.array([[*simulate_line_pulls(f, snr, rng, has_systematics)] for f in fluxes])
            counts = np.isfinite(pulls).sum(axis=1)
            cases = ((np.abs(pulls) < 1).sum(axis=1) / counts.clip(1))[counts > TRIAL_COUNT / 2]
            low, high = np.quantile(cases, [0.05, 0.95])
            print(f"  {column} {format_coverage(pulls)}; nine cases in ten {low:.0%} to {high:.0%}")


def measure_double_troughs():
    rng, coverages = np.random.default_rng(1), []
    for depth_ratio, sigmas, snr in product(
        (0.9, 0.98, 1.02, 1.1), ((40, 100), (80, 80)), (7, 20, 80)
    ):
        flux = synthetic.evaluate_double_trough(depth_ratio, *sigmas)
        expected = synthetic.compute_velocity(WAVE[flux.argmin()], 8578.75)
        spectra = (synthetic.simulate_spectrum(flux, snr, rng) for _ in range(TRIAL_COUNT))
        results = (synthetic.measure_indicators(spectrum)["v_abs_ca8579"] for spectrum in spectra)
        coverages.append(
            np.mean([abs(r.measured - expected) < r.noise_err for r in results if not r.reason])
        )
    print(f"Double troughs: noise_err {np.mean(coverages):.0%}; cases", np.sort(coverages).round(2))


def count_false_detections():
    rng, flux = np.random.default_rng(2), 1 - 0.6 * synthetic.evaluate_gaussian(WAVE, 6120, 55)
    spectra = [synthetic.simulate_spectrum(flux, snr, rng) for snr in (7, 20) * 8 * TRIAL_COUNT]
    count = sum(not synthetic.measure_indicators(s)["pew_si5972"].reason for s in spectra)
    print(f"Noise passes for Si II 5972 in {count} of {len(spectra)} spectra")


def measure_repeats(conn):
    pairs = fetch_rows(
        conn,
        """
        SELECT a.spectrum_id AS first_id, b.spectrum_id AS second_id
        FROM survey.vetting AS a JOIN survey.vetting AS b USING (supernova_id)
        JOIN survey.salt_fit AS fit USING (supernova_id)
        WHERE a.spectrum_id < b.spectrum_id AND abs(a.phase - b.phase) < 0.6 AND abs(a.phase) < 10
          AND NOT a.suspect AND NOT b.suspect AND fit.preferred AND fit.passes
        """,
    )
    ids = list({id_ for pair in pairs for id_ in pair})
    query = "SELECT * FROM survey.{} WHERE spectrum_id = ANY(:ids)"
    ratios = {
        row.spectrum_id: compute_log_ratios(row)
        for row in fetch_rows(conn, query.format("binned_flux"), ids=ids)
    }
    pulls = np.array(
        [(ratios[a][0] - ratios[b][0]) / np.sqrt(ratios[a][1] + ratios[b][1]) for a, b in pairs]
    )
    print(f"{len(pairs)} pairs. ratio_err {format_coverage(pulls)}")
    for low, high in ((1, 4), (4, 16), (16, 48), (48, 98)):
        is_selected = (low <= RED - BLUE) & (high > RED - BLUE)
        print(f"  {low} to {high - 1} bins apart: {format_coverage(pulls[:, is_selected])}")

    lines = {
        (row.spectrum_id, row.indicator): row
        for row in fetch_rows(conn, query.format("indicator"), ids=ids)
        if row.measured is not None
    }
    pulls_by_quantity = defaultdict(list)
    for name in PREDICTORS:
        for first, second in ([lines.get((id_, name)) for id_ in pair] for pair in pairs):
            if first and second:
                errors = np.hypot(*([row.measured_err, row.noise_err] for row in (first, second)))
                for quantity in ("all", "r" if name.startswith("r_") else name.rpartition("_")[0]):
                    pulls_by_quantity[quantity].append((first.measured - second.measured) / errors)
    for quantity, rows in pulls_by_quantity.items():
        total, noise = map(format_coverage, np.transpose(rows))
        print(f"{quantity}: measured_err {total}, noise_err alone {noise}")


if __name__ == "__main__":
    if "repeats" in sys.argv:
        Backend().read(measure_repeats)
    else:
        measure_simulations()
        measure_double_troughs()
        count_false_detections()
