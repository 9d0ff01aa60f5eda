"""Rest-frame Bessell BVRI magnitudes of observed points.

Each point is corrected by the fitted SALT model's difference between the observed band, with
redshift and Galactic dust, and the rest-frame band. The model supplies only that small correction:
the data determine the shape of the light curve.
"""

import math
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Strings
from chandlery_pipelines.lightcurves.bands import (
    BESSELL,
    LN_PER_MAG,
    compute_effective_wavelength,
    load_bessell_band,
)
from chandlery_pipelines.lightcurves.curve import LightCurve
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.lightcurves.salt.predict import (
    SaltParameters,
    convert_to_magnitude,
    predict_observed_flux,
    predict_rest_magnitude,
)

REST_PHASE_RANGE = (-20.0, 60.0)
"""Rest-frame days for which magnitudes are given."""

_MAX_MISMATCH = 0.12  # in ln λ: half the step from one Bessell band to the next
_MIN_CORRECTION_PHASE = -14.0  # earlier model colors are ratios of near-zero fluxes
_SAME_NIGHT_DAYS = 0.5  # days


@dataclass(frozen=True, slots=True, eq=False)
class RestPhotometry:
    """Detections as Vega magnitudes, corrected for redshift and Galactic dust, in time order."""

    band: Strings
    """B, V, R or I."""
    observed_band: Strings
    mjd: Floats
    mag: Floats
    mag_err: Floats


def compute_rest_photometry(
    model: SaltModel, params: SaltParameters, curve: LightCurve, dust: Dust = Dust.SF11_F99
) -> RestPhotometry:
    """Convert each detection to the nearest rest-frame band within ``_MAX_MISMATCH``.

    If two observed bands match one rest-frame band, as B and g do, the worse match supplies only
    the nights that the better one lacks. Outside the model's phases the correction is constant.
    """
    phase = params.compute_phase(curve.mjd)
    is_selected = curve.detected & (phase >= REST_PHASE_RANGE[0]) & (phase <= REST_PHASE_RANGE[1])
    clipped_phase = phase.clip(max(_MIN_CORRECTION_PHASE, model.phases[1]), model.phases[-2])
    clipped_mjd = params.t0 + clipped_phase * (1 + params.z_helio)
    mag = np.full(phase.size, np.nan)
    letters = np.full(phase.size, "")
    for index, letter in _match_bands(curve, params.z_helio):
        points = is_selected & (curve.band == index)
        points[points] = ~_is_same_night(curve.mjd[points], curve.mjd[letters == letter])
        observed_flux = predict_observed_flux(
            model, params, curve.bands[index], clipped_mjd[points], dust
        )
        correction = convert_to_magnitude(observed_flux) - predict_rest_magnitude(
            model, params, letter, clipped_phase[points]
        )
        mag[points] = convert_to_magnitude(curve.flux[points]) - correction
        letters[points & np.isfinite(mag)] = letter

    output_indices = np.flatnonzero(letters != "")
    output_indices = output_indices[np.argsort(curve.mjd[output_indices], kind="stable")]
    band_names = np.array([band.name for band in curve.bands], dtype=np.str_)
    mag_err = curve.flux_err[output_indices] / curve.flux[output_indices] / LN_PER_MAG
    return RestPhotometry(
        letters[output_indices],
        band_names[curve.band[output_indices]],
        curve.mjd[output_indices],
        mag[output_indices],
        mag_err,
    )


def _match_bands(curve: LightCurve, z: float) -> list[tuple[int, str]]:
    """Pair indices of observed bands with rest-frame bands, the closest match first.

    A band between two rest-frame bands takes the farther one if the nearer already has a match.
    """
    mismatches = sorted(
        (abs(math.log(compute_effective_wavelength(band) / (1 + z) / rest_wave)), index, letter)
        for letter, rest_wave in (
            (letter, compute_effective_wavelength(load_bessell_band(letter))) for letter in BESSELL
        )
        for index, band in enumerate(curve.bands)
    )
    pairs = [(index, letter) for mismatch, index, letter in mismatches if mismatch <= _MAX_MISMATCH]
    matches: dict[int, str] = {}
    for index, letter in pairs:
        if letter not in matches.values():
            matches.setdefault(index, letter)
    for index, letter in pairs:
        matches.setdefault(index, letter)
    # U takes part only so that observed U bands are not matched to B.
    return [(index, letter) for index, letter in matches.items() if letter != "U"]


def _is_same_night(mjd: Floats, other_mjd: Floats) -> Bools:
    other_mjd = np.sort(other_mjd)
    return np.searchsorted(other_mjd, mjd - _SAME_NIGHT_DAYS) < np.searchsorted(
        other_mjd, mjd + _SAME_NIGHT_DAYS
    )
