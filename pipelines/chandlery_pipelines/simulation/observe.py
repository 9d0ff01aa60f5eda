"""Noisy light curves and spectra of simulated supernovae."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.lightcurves.bands import LN_PER_MAG, load_bessell_band
from chandlery_pipelines.lightcurves.dust import Dust, compute_transmission
from chandlery_pipelines.lightcurves.salt.model import SaltModel, load_model
from chandlery_pipelines.lightcurves.salt.predict import predict_observed_flux, predict_rest_flux
from chandlery_pipelines.records import ZERO_POINT, Photometry, Spectrum
from chandlery_pipelines.simulation.design import (
    FEATURE_WAVE,
    FEATURE_WIDTH,
    Design,
    Truth,
    draw_truth,
)
from chandlery_pipelines.simulation.model import build_toy_model, evaluate_gaussian
from chandlery_pipelines.spectra.grid import compute_tilt

CAMERA, SPECTROGRAPH = "SimCam", "SimSpec"
PIXELS: Floats = np.arange(3500.0, 9401.0, 4.0)
"""Observed wavelengths, Å."""

_SHOULDER_WEIGHTS = {"B": 0.0, "V": 0.25, "R": 0.6, "I": 1.0}
_SKY_NOISE = 10 ** (0.4 * (ZERO_POINT - 23.7))  # the noise of a point, as a flux
_CALIBRATION_ERROR = 0.012  # relative to each point's flux
_TILT_SCATTER = 0.03  # of each spectrum's B-V, mag
_SILICON_WAVE = 6110.0  # the template's absorption, Å


@dataclass(frozen=True, slots=True, eq=False)
class SimulatedSupernova:
    truth: Truth
    photometry: Photometry
    spectra: tuple[Spectrum, ...]


def simulate_supernovae(design: Design) -> Iterator[SimulatedSupernova]:
    """Yield one supernova at a time, so that a programme of any size fits in memory."""
    model = load_model(build_toy_model())
    until = np.inf if design.until is None else design.until
    for number in range(1, design.supernovae + 1):
        # Separate streams, so that ``design.spectra`` does not affect the light curves.
        truth_rng, photometry_rng, spectrum_rng = np.random.default_rng(
            [design.seed, number]
        ).spawn(3)
        truth = draw_truth(design, number, truth_rng)
        spectra = []
        for spectrum_index in range(design.spectra):
            phase = spectrum_rng.uniform(*((-9, 25) if spectrum_index else (-1.5, 1.5)))
            mjd = round(truth.params.t0 + phase * (1 + truth.params.z_helio), 4)
            spectrum = _simulate_spectrum(model, truth, mjd, design.planted, spectrum_rng)
            if mjd <= until:
                spectra.append(spectrum)
        yield SimulatedSupernova(
            truth,
            _simulate_photometry(model, truth, design.points, until, photometry_rng),
            tuple(spectra),
        )


def _simulate_photometry(
    model: SaltModel, truth: Truth, point_count: int, until: float, rng: np.random.Generator
) -> Photometry:
    night_count = -(-point_count // len(_SHOULDER_WEIGHTS))
    # The cadence is higher around maximum than on the tail.
    fractions = (np.arange(night_count) + rng.uniform(0.1, 0.9, night_count)) / night_count
    phase = -14 + 63 * fractions**1.3
    mjd = np.round(truth.params.t0 + phase * (1 + truth.params.z_helio), 4)
    columns = []
    for letter, shoulder_weight in _SHOULDER_WEIGHTS.items():
        band = load_bessell_band(letter)
        mag_excess = truth.rise * evaluate_gaussian(
            phase, -12, 4
        ) + shoulder_weight * truth.shoulder * evaluate_gaussian(phase, 26, 6)
        columns.append(
            predict_observed_flux(model, truth.params, band, mjd, Dust.SF11_F99)
            * np.exp(LN_PER_MAG * (mag_excess + band.ab_offsets["vega"]))
        )
    flux = np.column_stack(columns).ravel()
    flux_err = np.hypot(_SKY_NOISE, _CALIBRATION_ERROR * flux)
    times = np.repeat(mjd, len(_SHOULDER_WEIGHTS))
    observed_indices = np.flatnonzero(times[:point_count] <= until)
    return Photometry(
        name=truth.name,
        instrument=CAMERA,
        mjd=times[observed_indices],
        band=np.tile([load_bessell_band(letter).name for letter in _SHOULDER_WEIGHTS], night_count)[
            observed_indices
        ],
        flux=rng.normal(flux, flux_err)[observed_indices],
        flux_err=flux_err[observed_indices],
        mag_system=np.full(len(observed_indices), "vega"),
        is_limit=np.zeros(len(observed_indices), dtype=np.bool_),
    )


def _simulate_spectrum(
    model: SaltModel, truth: Truth, mjd: float, planted: bool, rng: np.random.Generator
) -> Spectrum:
    params = truth.params
    phase, wave = float(params.compute_phase(mjd)), PIXELS / (1 + params.z_helio)
    # The velocity excess decays, so high-velocity supernovae also have steep gradients.
    shift = truth.si_velocity * np.exp(-max(phase, -5) / 15) / SPEED_OF_LIGHT
    shifted_wave = wave * (1 - shift * evaluate_gaussian(wave, _SILICON_WAVE, 220))
    depth = (
        truth.si_strength
        * np.exp(-0.5 * (phase / 15) ** 2)
        * evaluate_gaussian(shifted_wave, _SILICON_WAVE, 65)
    )
    if planted:
        depth += (0.3 + truth.luminosity_offset) * evaluate_gaussian(
            wave, FEATURE_WAVE, FEATURE_WIDTH
        )
    tilt = rng.normal(0, _TILT_SCATTER) * compute_tilt(wave)
    flux = predict_rest_flux(model, params, phase, shifted_wave) * np.exp(tilt - depth)
    flux *= compute_transmission(PIXELS, params.mw_ebv) / (1 + params.z_helio)
    flux_err = np.sqrt(np.abs(flux) * flux.mean() + (0.3 * flux.mean()) ** 2) / rng.uniform(35, 90)
    return Spectrum(PIXELS, rng.normal(flux, flux_err), flux_err, truth.name, mjd, SPECTROGRAPH)
