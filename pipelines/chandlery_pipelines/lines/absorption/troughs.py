"""Detection of each feature, the test of its significance, and its profile in every variant."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lines.absorption import profile
from chandlery_pipelines.lines.absorption.end_points import find_end_points
from chandlery_pipelines.lines.absorption.gaussian_filter import find_filtered_minima
from chandlery_pipelines.lines.features import FEATURES, Feature, Span
from chandlery_pipelines.lines.grid import STEP, get_bin_slice, to_bin_position, to_wavelength
from chandlery_pipelines.lines.preprocessing.quality import DataQuality
from chandlery_pipelines.lines.variants import DRAW_COUNT, VARIANT_COUNT, Variants

_MIN_DEPTH = 0.01
_CONTINUUM_CURVATURE = 20.0
"""λ² f″/f of a Rayleigh-Jeans tail, which lies below its chord even without a line."""
_MIN_SIGMAS = 3.5
"""Noise alone makes a dip of 3σ between the highest points of two windows."""
_MIN_SIGMAS_UNEXPECTED, _EXPECTED_BINS = 4.5, 10
"""The threshold for Si II 5972 beyond 3,000 km/s from the velocity of Si II 6355."""
_SILICON_SPACING = math.log(6355.21 / 5971.85) / STEP
_MIN_NET_AREA = 0.7
"""Minimum of (area below the pseudo-continuum − area above it) / area below it."""
_MIN_SPEED = 2000.0
"""km/s. Not even a Type Iax expands more slowly."""
_EDGE_BINS = 3
"""The spline is poorly constrained this close to the end of the data: no end point lies there."""


class NoSignificantTrough(CannotDerive):
    """A non-detection: the data are adequate, but the feature is too weak to measure."""

    def __init__(self, reason: str = "no significant trough") -> None:
        super().__init__(reason)


class Outline(NamedTuple):
    """A feature's end points and minimum: rest-frame Å, and smoothed flux in the file's unit."""

    blue_wave: float
    blue_flux: float
    min_wave: float
    """NaN if the trough has no flux minimum."""
    min_flux: float
    red_wave: float
    red_flux: float


def to_velocity(position: Floats, line: float) -> Floats:
    """Convert fractional bins to relativistic km/s from ``line`` Å; a blueshift is negative."""
    return SPEED_OF_LIGHT * np.tanh(STEP * (position - to_bin_position(line)))


def measure_features(
    variants: Variants, quality: DataQuality, end_points: Mapping[str, Span]
) -> dict[str, Floats | CannotDerive]:
    """Measure each feature's profile in every variant; a feature that fails maps to its error."""

    def measure_feature(feature: Feature, expected_bin: float = math.nan) -> Floats | CannotDerive:
        try:
            if ends := end_points.get(feature.name):
                return _measure_between(ends, variants.smoothed, quality)
            return _search_feature(feature, variants.smoothed, quality, expected_bin)
        except CannotDerive as error:
            # Without its traceback, the error keeps no frame and its arrays alive.
            return error.with_traceback(None)

    si6355, si5972 = FEATURES["si6355"], FEATURES["si5972"]
    si6355_profiles, expected_bin = measure_feature(si6355), math.nan
    if not isinstance(si6355_profiles, CannotDerive) and np.isfinite(
        si6355_profiles[profile.MINIMUM, 0]
    ):
        expected_bin = si6355_profiles[profile.MINIMUM, 0] - _SILICON_SPACING
        si6355_profiles[profile.MINIMUM] = find_filtered_minima(variants, si6355_profiles)
    silicon_results = {
        si6355.name: si6355_profiles,
        si5972.name: measure_feature(si5972, expected_bin),
    }
    return {
        name: silicon_results[name] if name in silicon_results else measure_feature(feature)
        for name, feature in FEATURES.items()
    }


def _measure_between(ends: Span, variants: Floats, quality: DataQuality) -> Floats:
    quality.check_quality(*ends)
    end_positions = np.tile(
        [to_bin_position(ends[0]), to_bin_position(ends[1])], (VARIANT_COUNT, 1)
    )
    profiles = profile.measure_profiles(variants, end_positions)
    if np.isnan(profiles[profile.PEW, 0]):
        raise CannotDerive("the flux at an end point is not positive")
    if profiles[profile.DEPTH, 0] < _MIN_DEPTH:
        raise NoSignificantTrough
    return profiles


def _search_feature(
    feature: Feature, variants: Floats, quality: DataQuality, expected_bin: float
) -> Floats:
    """Find and measure ``feature``. ``expected_bin`` is its predicted minimum, or NaN."""
    # The outer third of a window need not be covered, since end points rarely lie there.
    (blue_lo, blue_hi), (red_lo, red_hi) = feature.blue, feature.red
    required_range = (2 * blue_lo + blue_hi) / 3, (red_lo + 2 * red_hi) / 3
    quality.check_coverage(*required_range)
    blue, red = get_bin_slice(blue_lo, blue_hi), get_bin_slice(red_lo, red_hi)
    first_bin = max(blue.start, quality.first_bin + _EDGE_BINS)
    last_bin = min(red.stop - 1, quality.last_bin - _EDGE_BINS)
    inner_limits = blue.stop - 1, red.start
    if expected_bin - _EXPECTED_BINS > blue.stop:
        # In slow ejecta the trough and its blue end point lie to the red of the default window.
        inner_limits = int(expected_bin) - _EXPECTED_BINS, max(red.start, int(expected_bin))
    ends = find_end_points(variants, first_bin, *inner_limits, last_bin)
    profiles = profile.measure_profiles(variants, ends)

    nominal = profiles[:, 0].tolist()
    if math.isnan(nominal[profile.PEW]):
        quality.check_quality(*required_range)
        raise CannotDerive("no flux maximum or shoulder in the windows for its ends")
    quality.check_quality(
        to_wavelength(nominal[profile.BLUE] - 2), to_wavelength(nominal[profile.RED] + 2)
    )
    _check_trough(variants, nominal, expected_bin)
    if feature.line and to_velocity(nominal[profile.MINIMUM], feature.line) > -_MIN_SPEED:
        raise CannotDerive("its trough is too far to the red to be this line")
    return profiles


def _check_trough(variants: Floats, nominal: list[float], expected_bin: float) -> None:
    """Raise CannotDerive unless the flux is significantly below the pseudo-continuum."""
    blue, red, depth = (
        round(nominal[profile.BLUE]),
        round(nominal[profile.RED]),
        nominal[profile.DEPTH],
    )
    sigmas, net_area = profile.compute_significance(variants, blue, red, DRAW_COUNT)
    is_unexpected = abs(nominal[profile.DEEPEST] - expected_bin) >= _EXPECTED_BINS
    min_sigmas = _MIN_SIGMAS_UNEXPECTED if is_unexpected else _MIN_SIGMAS
    continuum_depth = _CONTINUUM_CURVATURE * ((red - blue) * STEP) ** 2 / 8
    if (
        depth < _MIN_DEPTH + continuum_depth
        or not sigmas * (1 - continuum_depth / depth) > min_sigmas
    ):
        raise NoSignificantTrough
    if net_area < _MIN_NET_AREA:
        raise CannotDerive("its pseudo-continuum cuts through a peak")


def extract_quantities(feature: Feature, profiles: Floats, scale: float) -> dict[str, Floats]:
    """Return each quantity's value in every variant."""
    values = {
        "d_abs": profiles[profile.DEPTH],
        "fwhm": profiles[profile.FWHM],
        "pew": profiles[profile.PEW],
        "h_blue": scale * profiles[profile.H_BLUE],
        "h_peak": scale * profiles[profile.H_RED],
    }
    if feature.line:
        values["v_abs"] = to_velocity(profiles[profile.MINIMUM], feature.line)
        values["v_peak"] = to_velocity(profiles[profile.PEAK], feature.line)
    return values


def extract_outline(profiles: Floats, scale: float) -> Outline:
    nominal = profiles[:, 0].tolist()
    waves = [to_wavelength(nominal[row]) for row in (profile.BLUE, profile.MINIMUM, profile.RED)]
    fluxes = [scale * nominal[row] for row in (profile.H_BLUE, profile.H_MINIMUM, profile.H_RED)]
    return Outline(waves[0], fluxes[0], waves[1], fluxes[1], waves[2], fluxes[2])
