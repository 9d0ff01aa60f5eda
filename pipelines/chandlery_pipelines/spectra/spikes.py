"""Masking of cosmic rays and dead pixels, any one of which can dominate its bin."""

from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.spectra.host import MAX_PIXEL, mask_host_emission
from chandlery_pipelines.spectra.prepare import RestSpectrum

_HALF_WINDOW = 10.0  # Å on either side of a pixel, and the widest detectable spike
_MIN_HALF_WINDOW, _MAX_HALF_WINDOW = 3, 10  # pixels
_MIN_SIGMAS = 5.0
_MIN_CONTRAST = 0.25  # of the flux: more than a supernova feature changes within the window
_CANDIDATE_FRACTION = 0.7  # of the threshold


def mask_artifacts(spectrum: RestSpectrum) -> RestSpectrum:
    """Mask host lines, then spikes: a line whose core was masked first would not be detected."""
    return mask_spikes(mask_host_emission(spectrum))


def mask_spikes(spectrum: RestSpectrum) -> RestSpectrum:
    """Replace each pixel that deviates from its window's median by that median.

    The threshold uses the window's median error, since many reduction pipelines assign a large
    error to a cosmic ray.
    """
    wave, flux, flux_err = spectrum.wave, spectrum.flux, spectrum.flux_err
    pixel_width = (wave[-1] - wave[0]) / len(wave)
    half_window = min(
        max(round(_HALF_WINDOW / pixel_width), _MIN_HALF_WINDOW), _MAX_HALF_WINDOW, len(wave) // 3
    )

    # Medians are slow, so they are computed only for pixels that deviate from two neighbours.
    mirrored = np.arange(-half_window, len(wave) + half_window)
    mirrored = len(wave) - 1 - np.abs(len(wave) - 1 - np.abs(mirrored))
    left, right = mirrored[: len(wave)], mirrored[2 * half_window :]
    chord, noise = (flux[left] + flux[right]) / 2, np.minimum(flux_err[left], flux_err[right])
    candidates = np.flatnonzero(
        np.abs(flux - chord) > _CANDIDATE_FRACTION * _compute_threshold(chord, noise)
    )
    if not candidates.size:
        return spectrum

    windows = mirrored[candidates[:, None] + np.arange(2 * half_window + 1)]
    level, error = np.sort([flux[windows], flux_err[windows]])[..., half_window]
    is_resolved = np.ptp(wave[windows], axis=1) <= 2 * _MIN_HALF_WINDOW * MAX_PIXEL
    is_spike = is_resolved & (np.abs(flux[candidates] - level) > _compute_threshold(level, error))
    flux, flux_err = flux.copy(), flux_err.copy()
    flux[candidates[is_spike]], flux_err[candidates[is_spike]] = level[is_spike], error[is_spike]
    return replace(spectrum, flux=flux, flux_err=flux_err)


def _compute_threshold(level: Floats, error: Floats) -> Floats:
    return np.maximum(_MIN_SIGMAS * error, _MIN_CONTRAST * np.abs(level))
