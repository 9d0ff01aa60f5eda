"""The rates at which vetting catches faults injected into real spectra, and holds back sound ones.

python -m benchmarks.vetting     on the survey in CHANDLERY_HOME, which it does not change
"""

from collections import defaultdict
from dataclasses import replace
from itertools import groupby

import numpy as np

from chandlery.backend import Backend
from chandlery.config import load_config
from chandlery.db.bulk import fetch_rows
from chandlery.lightcurves.salt_fits import load_preferred_fits
from chandlery.lightcurves.salt_models import load_salt_model
from chandlery.spectra.observations import load_observations
from chandlery.supernovae.lookup import load_supernovae
from chandlery_pipelines.matching.flattening import flatten_bins
from chandlery_pipelines.matching.templates import build_salt_templates
from chandlery_pipelines.matching.vetting import Expectation, find_faults, match_spectrum
from chandlery_pipelines.spectra.binning import bin_spectrum
from chandlery_pipelines.spectra.prepare import rescale_errors
from chandlery_pipelines.spectra.spikes import mask_artifacts
from tests.matching.faults import simulate_galaxy

MAX_PHASE = 10.0


def load_series(conn):
    """Yield the fit, templates, spectra and phases of each vetted supernova whose fit passes."""
    rows = fetch_rows(conn, "SELECT * FROM survey.vetting WHERE phase BETWEEN -20 AND 30")
    phases = {row.spectrum_id: row.phase for row in rows}
    supernovae = load_supernovae(conn, list({row.supernova_id for row in rows}))
    fits = load_preferred_fits(conn, supernovae)
    observations = load_observations(conn, supernovae, load_config(conn))
    vetted = [item for item in observations if item.spectrum_id in phases]
    for supernova_id, group in groupby(vetted, key=lambda item: item.supernova_id):
        if (fit := fits.get(supernova_id)) and fit.passes:
            series = list(group)
            yield (
                fit,
                build_salt_templates(load_salt_model(conn, fit.model_digest), fit.params.x1),
                [item.load_spectrum(conn) for item in series],
                np.array([phases[item.spectrum_id] for item in series]),
            )


def match_binned(spectrum, templates):
    bins = bin_spectrum(rescale_errors(spectrum))
    flat = flatten_bins(bins.flux[None], bins.relative_err[None])
    return match_spectrum(flat, templates, spectrum.z)


def inject_faults(spectrum, phase, other_spectra, rng):
    """Yield a label, a changed spectrum or None, and the phase that is stated for it."""
    sign = rng.choice([-1, 1])
    for label, days in (("Misdated by 10 d", 10), ("Misdated by 10 to 20 d", rng.uniform(10, 20))):
        if min(abs(phase), abs(phase + sign * days)) < MAX_PHASE:
            yield label, None, phase + sign * days
    if abs(phase) >= MAX_PHASE:
        return
    galaxy = simulate_galaxy(spectrum.wave, rng)
    error = np.median(galaxy) * spectrum.flux_err / np.median(np.abs(spectrum.flux))
    noisy_galaxy = replace(spectrum, flux=rng.normal(galaxy, error), flux_err=error)
    yield "Galaxy", mask_artifacts(noisy_galaxy), phase
    if spectrum.z > 0.02:
        yield "Rest frame", replace(spectrum, wave=spectrum.wave / (1 + spectrum.z)), phase
    other = other_spectra[rng.integers(len(other_spectra))]
    misfiled = replace(other, wave=other.wave * (1 + other.z) / (1 + spectrum.z), z=spectrum.z)
    yield "Another supernova", misfiled, phase


def measure_detection_rates(conn):
    rng, outcomes = np.random.default_rng(0), defaultdict(list)
    all_series = list(load_series(conn))
    for fit, templates, spectra, phases in all_series:
        expectation = Expectation(fit.params.z_helio, phase_err=fit.t0_err)
        estimates = [match_binned(spectrum, templates) for spectrum in spectra]
        others = [s for series in all_series if series[0] is not fit for s in series[2]]
        for index, spectrum in enumerate(spectra):
            for label, changed, phase in inject_faults(spectrum, phases[index], others, rng):
                trial_estimates, trial_phases = estimates.copy(), phases.copy()
                trial_phases[index] = phase
                if changed:
                    trial_estimates[index] = match_binned(changed, templates)
                together = find_faults(trial_estimates, trial_phases, expectation)[index]
                (alone,) = find_faults([trial_estimates[index]], np.array([phase]), expectation)
                outcomes[label].append((bool(together), bool(alone)))
    for label, results in sorted(outcomes.items()):
        together, alone = np.mean(results, axis=0)
        print(f"{label}: {together:.1%} of {len(results)}; {alone:.1%} without other spectra")


def count_suspects(conn):
    ((suspect_count, total),) = fetch_rows(
        conn,
        "SELECT count(reason) AS held, count(*) FROM survey.vetting WHERE abs(phase) < :max_phase",
        max_phase=MAX_PHASE,
    )
    print(f"Held back within {MAX_PHASE:g} d of maximum: {suspect_count} of {total}")


if __name__ == "__main__":
    Backend().read(count_suspects)
    Backend().read(measure_detection_rates)
