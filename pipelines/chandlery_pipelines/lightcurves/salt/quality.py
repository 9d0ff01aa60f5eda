"""Quality cuts on SALT fits (Blondin et al. 2011, section 2.1), and what a fit supports."""

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.constants import MEDIAN_TO_SIGMA
from chandlery_pipelines.lightcurves.curve import LightCurve

X1_RANGE = (-3.0, 2.0)
MAX_REDUCED_CHI2 = 4.0
"""The default limit. The paper's is 2, for a version of SALT2 with larger model errors."""

MIN_BAND_SEPARATION = 700.0
"""Å. Any two fitted bands with this separation substitute for the paper's B and V."""
MIN_COLOR_BASELINE = 300.0
"""Å between bands, below which they do not constrain c."""

_SAME_BAND_TOLERANCE = 150.0  # Å: a filter that was replaced, or another telescope's version of it
_MIN_POINTS = 5

_PRE_EXPLOSION_PHASE = -25.0  # days
_MAX_BASELINE = 0.02  # of the band's flux near the peak: 0.02 mag there, and 0.1 a month later
_BASELINE_SIGMAS = 5.0

_MAX_PEAK_ERR = 2.5  # days: the usual half-width of a phase window

_MAX_REJECTION_SHIFTS = (0.35, 0.02)  # in t0 and ln x0: the scatter between instruments
_MAX_FIRST_PHASE = 8.0  # days: real light curves that start later are often misdated by 5 to 20
_MAX_COLOR_REDUCED_CHI2 = 10.0
_MIN_COLOR = -0.5  # twice as blue as the bluest real supernovae


def find_failed_cut(wave: Floats, phase: Floats, x1: float) -> str | None:
    """Describe the first failed cut on sampling or x1. Samples apply the limit on χ².

    ``wave`` is the effective wavelength (Å) of each detection in a fitted band.
    """
    is_in_range = (phase >= -15) & (phase <= 60)
    wave, phase = wave[is_in_range], phase[is_in_range]
    bands = np.unique(wave)
    is_in_band = np.abs(bands[:, None] - wave) <= _SAME_BAND_TOLERANCE
    pairs = (
        bands - bands[:, None] >= MIN_BAND_SEPARATION
    )  # the row is the blue band, the column the red
    if not pairs.any():
        return f"No two fitted bands are {MIN_BAND_SEPARATION:.0f} Å apart."
    pairs &= (is_in_band & (phase < 5)).any(axis=1, keepdims=True)
    if not pairs.any():
        return "The blue band has no point before +5 d."
    pairs &= (is_in_band & (phase > 10)).any(axis=1, keepdims=True)
    if not pairs.any():
        return "The blue band has no point from +10 to +60 d."
    # The paper's "5 B- and V-band points" are a total: its own 2003iv has four in each band.
    point_counts = is_in_band.sum(axis=1)
    pairs &= point_counts[:, None] + point_counts >= _MIN_POINTS
    if not pairs.any():
        return f"The blue and red bands have under {_MIN_POINTS} points from -15 to +60 d."
    if not X1_RANGE[0] <= x1 <= X1_RANGE[1]:
        return f"Its x1 of {x1:.2f} is outside {X1_RANGE[0]:.0f} to {X1_RANGE[1]:+.0f}."
    return None


def check_peak_precision(t0_err: float) -> str | None:
    """Describe the failure if ``t0_err`` (days) is too large to select spectra by phase."""
    return f"The peak's date is uncertain by {t0_err:.1f} d." if t0_err > _MAX_PEAK_ERR else None


def find_baseline_offset(curve: LightCurve, phase: Floats) -> str | None:
    """Describe the first band whose flux before the explosion differs significantly from zero.

    Forced photometry is offset when its reference image contains light of the supernova. The offset
    biases mB and x1, and has little effect on χ².
    """
    is_pre_explosion, is_near_peak = phase < _PRE_EXPLOSION_PHASE, np.abs(phase) < 10
    for index in np.flatnonzero(np.bincount(curve.band[is_pre_explosion]) >= _MIN_POINTS):
        is_in_band = curve.band == index
        flux, peak_flux = (
            curve.flux[is_pre_explosion & is_in_band],
            curve.flux[is_near_peak & is_in_band],
        )
        if not peak_flux.size:
            continue
        offset = np.median(flux)
        scatter = MEDIAN_TO_SIGMA * np.median(np.abs(flux - offset))
        noise = max(scatter, np.median(curve.flux_err[is_pre_explosion & is_in_band]))
        offset_err = noise * np.sqrt(np.pi / 2 / flux.size)  # standard error of a median
        if abs(offset) > max(_BASELINE_SIGMAS * offset_err, _MAX_BASELINE * np.median(peak_flux)):
            return (
                f"The flux in {curve.bands[index].name} is {offset / np.median(peak_flux):+.0%} "
                "of the peak's before the explosion: subtract that baseline."
            )
    return None


def check_rejection(shifts: Floats) -> str | None:
    """Describe the failure if correcting the rejected points would move theta by ``shifts``."""
    if (shifts[:2] <= _MAX_REJECTION_SHIFTS).all():
        return None
    return (
        "It rejects a point that matters to the peak (see survey.salt_outlier): "
        "correct it, or confirm with `chandlery curate reject-point`."
    )


def check_peak_coverage(phase: Floats, x1: float, reduced_chi2: float) -> str | None:
    """Describe why t0 is unreliable, given the ``phase`` of each fitted detection.

    Points on both sides date the peak even if the model fits badly. Otherwise t0 is extrapolated.
    """
    if phase.min() > _MAX_FIRST_PHASE:
        return f"The first point is {phase.min():.0f} d after the peak, too late to date it."
    if phase.min() < 0 < phase.max():
        return None
    if reduced_chi2 > MAX_REDUCED_CHI2:
        return f"The peak is extrapolated from a fit with a reduced χ² of {reduced_chi2:.1f}."
    if not X1_RANGE[0] <= x1 <= X1_RANGE[1]:
        return f"The peak is extrapolated from a fit with an x1 of {x1:.2f}."
    return None


def check_color(wave: Floats, c: float, reduced_chi2: float) -> str | None:
    """Describe why ``c`` is unreliable. ``wave`` is each fitted detection's wavelength (Å)."""
    if np.ptp(wave) < MIN_COLOR_BASELINE:
        return "One band gives no color."
    if reduced_chi2 > _MAX_COLOR_REDUCED_CHI2:
        return f"Its reduced χ² of {reduced_chi2:.2f} exceeds {_MAX_COLOR_REDUCED_CHI2:.0f}."
    return check_color_range(c)


def check_color_range(c: float) -> str | None:
    return f"Its c of {c:.2f} is bluer than any Type Ia's." if c < _MIN_COLOR else None
