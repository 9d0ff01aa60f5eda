"""Masking of the host galaxy's narrow emission lines, which would bias the binned fluxes."""

from dataclasses import replace

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.spectra.means import compute_mean_flux
from chandlery_pipelines.spectra.prepare import RestSpectrum

_H_ALPHA = 6562.8

BLENDS = {
    "[O II]": (3727.4,),
    "Hγ": (4340.5,),
    "Hβ": (4861.3,),
    "[O III] 4959": (4958.9,),
    "[O III] 5007": (5006.8,),
    "Hα and [N II]": (6548.0, _H_ALPHA, 6583.5),
    "[S II]": (6716.4, 6730.8),
}
"""Å in air. Lines too close to leave a continuum between them are masked together."""

MAX_PIXEL = 10.0
"""Å. On coarser pixels a host line cannot be distinguished from a supernova feature."""

_CORE_HALF_WIDTH, _MASK_HALF_WIDTH, _CONTINUUM_WIDTH = 5.0, 12.0, 15.0  # Å
_MIN_SIGMAS, _MIN_CONTRAST = 4.0, 0.05

_LINES = np.concatenate(list(BLENDS.values()))
_BLEND_OF_LINE = np.repeat(np.arange(len(BLENDS)), [len(lines) for lines in BLENDS.values()])
_BLUE = np.array([lines[0] - _MASK_HALF_WIDTH for lines in BLENDS.values()])[_BLEND_OF_LINE]
_RED = np.array([lines[-1] + _MASK_HALF_WIDTH for lines in BLENDS.values()])[_BLEND_OF_LINE]
# Rows: each line's core, its blue and red continuum windows, and the next window on each side.
_SIDES = np.array(
    [_BLUE - _CONTINUUM_WIDTH, _RED, _BLUE - 2 * _CONTINUUM_WIDTH, _RED + _CONTINUUM_WIDTH]
)
_STARTS = np.array([_LINES - _CORE_HALF_WIDTH, *_SIDES])
_ENDS = np.array([_LINES + _CORE_HALF_WIDTH, *(_SIDES + _CONTINUUM_WIDTH)])
_MIDDLES = _SIDES + _CONTINUUM_WIDTH / 2


def _compute_interpolation_weights(side_count: int) -> Floats:
    """Compute the weights that interpolate the first ``side_count`` windows to each line."""
    offsets = (_MIDDLES[:side_count] - _LINES).T
    return np.array([np.linalg.inv(np.vander(line_offsets))[-1] for line_offsets in offsets]).T


_LINEAR_WEIGHTS, _CUBIC_WEIGHTS = (
    _compute_interpolation_weights(2),
    _compute_interpolation_weights(4),
)


def mask_host_emission(spectrum: RestSpectrum) -> RestSpectrum:
    """Replace each detected host line by linear interpolation of the continuum on its two sides.

    A line is detected if it deviates by 4σ and 5%, and also deviates from a cubic continuum;
    otherwise the minimum of the Ca II H&K trough would be detected as [O II]. Dropping the pixels
    instead would lose a whole bin at Hα.
    """
    means, errors = compute_mean_flux(spectrum, _STARTS, _ENDS)
    core, core_err, sides = means[0], errors[0], means[1:]
    continuum = (_LINEAR_WEIGHTS * sides[:2]).sum(axis=0)
    continuum_err = np.hypot(*(_LINEAR_WEIGHTS * errors[1:3]))
    height = np.abs(core - continuum)
    # Where the outer windows are not covered, NaN compares false and the line remains a candidate.
    is_curvature = np.abs(core - (_CUBIC_WEIGHTS * sides).sum(axis=0)) < height / 2
    threshold = np.maximum(
        _MIN_SIGMAS * np.hypot(core_err, continuum_err), _MIN_CONTRAST * np.abs(continuum)
    )
    is_detected = (height > threshold) & ~is_curvature
    # Host over-subtraction makes its lines negative, Hα most of all. Without that in Hα, a negative
    # deviation belongs to the supernova.
    is_negative = is_detected & (core < continuum)
    if not is_negative[_LINES == _H_ALPHA].any():
        is_detected &= ~is_negative
    wave, flux, flux_err = spectrum.wave, spectrum.flux.copy(), spectrum.flux_err.copy()
    for line in np.flatnonzero(is_detected):
        start, stop = np.searchsorted(wave, (_BLUE[line], _RED[line]))
        if (stop - start) * MAX_PIXEL < _RED[line] - _BLUE[line]:
            continue
        flux[start:stop] = np.interp(wave[start:stop], _MIDDLES[:2, line], sides[:2, line])
        # These pixels have a fully correlated error, which must not average down.
        flux_err[start:stop] = continuum_err[line] * np.sqrt(stop - start)
    return replace(spectrum, flux=flux, flux_err=flux_err)
