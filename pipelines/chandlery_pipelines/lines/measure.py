"""Every indicator of one spectrum, with its errors or the reason why it has no value."""

import math
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple, Self

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lines.absorption import troughs
from chandlery_pipelines.lines.features import FEATURES, Span, check_end_points
from chandlery_pipelines.lines.grid import STEP, WAVE, get_bin_slice, to_bin_position
from chandlery_pipelines.lines.indicators import (
    BAND_RATIOS,
    BUILT_IN,
    QUOTIENTS,
    list_quantities,
    load_indicators,
)
from chandlery_pipelines.lines.preprocessing.narrow_lines import mask_narrow_lines
from chandlery_pipelines.lines.preprocessing.quality import DataQuality
from chandlery_pipelines.lines.preprocessing.weights import compute_weights
from chandlery_pipelines.lines.uncertainty import estimate_indicator_errors
from chandlery_pipelines.lines.variants import SystematicErrors, build_variants
from chandlery_pipelines.spectra.prepare import RestSpectrum

_MAX_FAILURE_RATE = 1 / 3
_MAX_REASON_LENGTH = 300
_ENLARGED_BY_NOISE = {
    name for name in BUILT_IN if name.startswith(("pew_", "d_abs_", "h_", "fwhm_"))
}
_VELOCITIES = {name for name in BUILT_IN if name.startswith("v_")}
_UNDEFINED_VELOCITY_REASONS = {
    "v_abs": "the trough has no flux minimum",
    "v_peak": "the red end is no flux maximum",
}

type _Samples = Floats | CannotDerive
"""An indicator's value in every variant of the spectrum, or the error that prevented it."""


class Measurement(NamedTuple):
    """Either a value with its two errors, or a ``reason``."""

    measured: float | None = None
    measured_err: float | None = None
    noise_err: float | None = None
    """The part of the error that comes from the flux errors."""
    reason: str | None = None
    """A message for users. No logic may depend on its wording."""
    is_undetected: bool = False
    """True if the data are adequate but show no significant trough."""

    @classmethod
    def from_error(cls, error: CannotDerive) -> Self:
        return cls(reason=str(error), is_undetected=isinstance(error, troughs.NoSignificantTrough))


@dataclass(frozen=True, slots=True)
class LineMeasurements:
    indicators: Mapping[str, Measurement]
    """Every indicator, in the order of `load_indicators`."""
    outlines: Mapping[str, troughs.Outline]
    """One for each detected feature."""


def measure_lines(
    spectrum: RestSpectrum,
    systematics: SystematicErrors | None = None,
    end_points: Mapping[str, Span] | None = None,
) -> LineMeasurements:
    """Measure every indicator. ``end_points`` fixes features' end points, in rest-frame Å."""
    end_points = end_points or {}
    for name, ends in end_points.items():
        check_end_points(name, *ends)
    try:
        pixel_weighted, gridded = compute_weights(spectrum)
    except CannotDerive as error:
        return LineMeasurements(dict.fromkeys(load_indicators(), Measurement.from_error(error)), {})
    masked = mask_narrow_lines(gridded, spectrum.z)
    quality = DataQuality.from_spectrum(pixel_weighted, masked.weight)
    variants = build_variants(masked, spectrum, systematics or SystematicErrors())

    samples: dict[str, _Samples] = {}
    outlines = {}
    for name, profiles in troughs.measure_features(variants, quality, end_points).items():
        feature = FEATURES[name]
        if isinstance(profiles, CannotDerive):
            samples |= {f"{quantity}_{name}": profiles for quantity in list_quantities(feature)}
        else:
            values = troughs.extract_quantities(feature, profiles, gridded.scale)
            samples |= {
                f"{quantity}_{name}": values[quantity] for quantity in list_quantities(feature)
            }
            outlines[name] = troughs.extract_outline(profiles, gridded.scale)
    samples |= dict(_compute_quotients(samples))
    samples |= dict(_compute_band_ratios(variants.smoothed, quality))
    for name, indicator in load_indicators().items():
        if indicator.function:
            fluxes = np.where(
                quality.find_reliable_bins(), gridded.scale * variants.smoothed.T, np.nan
            )
            samples[name] = _evaluate_plugin(indicator.function, fluxes)
    results = _summarise_samples(samples)
    results |= dict(_recompute_quotients(results))
    return LineMeasurements({name: results[name] for name in load_indicators()}, outlines)


def _compute_quotients(samples: Mapping[str, _Samples]) -> Iterator[tuple[str, _Samples]]:
    for name, (numerator_name, denominator_name) in QUOTIENTS.items():
        numerator, denominator = samples[numerator_name], samples[denominator_name]
        if isinstance(numerator, CannotDerive) or isinstance(denominator, CannotDerive):
            yield name, CannotDerive("the numerator or denominator is missing")
        else:
            yield name, numerator / np.where(denominator > 0, denominator, np.nan)


def _compute_band_ratios(variants: Floats, quality: DataQuality) -> Iterator[tuple[str, _Samples]]:
    for name, (numerator_band, denominator_band) in BAND_RATIOS.items():
        try:
            quality.check_quality(*numerator_band)
            quality.check_quality(*denominator_band)
            yield (
                name,
                _integrate_band(variants, numerator_band)
                / _integrate_band(variants, denominator_band),
            )
        except CannotDerive as error:
            yield name, error.with_traceback(None)


def _integrate_band(variants: Floats, band: Span) -> Floats:
    return _compute_bin_widths(*band) @ variants[get_bin_slice(*band)]


@cache
def _compute_bin_widths(blue: float, red: float) -> Floats:
    """Compute the width in Å of each bin's overlap with the range from ``blue`` to ``red``."""
    bins = get_bin_slice(blue, red)
    edges = np.arange(bins.start, bins.stop + 1) - 0.5
    return np.diff(edges.clip(to_bin_position(blue), to_bin_position(red))) * WAVE[bins] * STEP


def _evaluate_plugin(function: Callable[..., float], fluxes: Floats) -> _Samples:
    values = np.full(len(fluxes), np.nan)
    for row, flux in enumerate(fluxes):
        try:
            with np.errstate(all="ignore"):
                values[row] = float(function(WAVE.copy(), flux.copy()))
        except Exception as error:
            # An exception in a plug-in must not prevent the other indicators from being measured.
            if row == 0:
                message = str(error) if isinstance(error, CannotDerive) else ""
                if not (message and message.isprintable()):
                    message = f"its function failed: {error!r}"
                return CannotDerive(message[:_MAX_REASON_LENGTH])
        if not np.isfinite(values[0]):
            return CannotDerive(
                "its function gave no number: the data that it needs may be missing or noisy"
            )
    return np.where(np.isfinite(values), values, np.nan)


def _summarise_samples(samples: Mapping[str, _Samples]) -> dict[str, Measurement]:
    results = {
        name: Measurement.from_error(sample)
        for name, sample in samples.items()
        if isinstance(sample, CannotDerive)
    }
    names = [name for name in samples if name not in results]
    if not names:
        return results
    table = np.array([samples[name] for name in names])
    is_position = np.array([name in _VELOCITIES for name in names])
    bias, total_errs, noise_errs, failure_rates = estimate_indicator_errors(table, is_position)
    # Noise raises maxima and lowers minima, so it biases the size of every trough upwards.
    bias *= [name in _ENLARGED_BY_NOISE for name in names]
    columns = table[:, 0] - bias, total_errs, noise_errs, failure_rates
    for name, row in zip(names, np.column_stack(columns).tolist(), strict=True):
        value, total_err, noise_err, failure_rate = row
        if math.isnan(value) or (name in _ENLARGED_BY_NOISE and value <= 0):
            reason = _UNDEFINED_VELOCITY_REASONS.get(name.rpartition("_")[0])
            error = CannotDerive(reason) if reason else troughs.NoSignificantTrough()
            results[name] = Measurement.from_error(error)
        elif failure_rate > _MAX_FAILURE_RATE:
            results[name] = Measurement(reason="too weak to be found again under the noise")
        else:
            results[name] = Measurement(value, total_err, noise_err)
    return results


def _recompute_quotients(results: Mapping[str, Measurement]) -> Iterator[tuple[str, Measurement]]:
    """Set each quotient's value to the ratio of its reported operands, keeping its errors."""
    for name, (numerator_name, denominator_name) in QUOTIENTS.items():
        numerator, denominator = (
            results[numerator_name].measured,
            results[denominator_name].measured,
        )
        if numerator is None or denominator is None:
            missing_name = numerator_name if numerator is None else denominator_name
            yield name, Measurement(reason=f"{missing_name}: {results[missing_name].reason}")
        elif results[name].reason is None:
            yield name, results[name]._replace(measured=numerator / denominator)
