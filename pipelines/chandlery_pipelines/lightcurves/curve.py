"""Calibrated photometry: fluxes on the AB system, in bands with known throughput curves."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.records import Band, Photometry

MIN_SNR = 3.0
"""The minimum signal-to-noise ratio of a detection."""


@dataclass(frozen=True, slots=True, eq=False)
class LightCurve:
    """Measured fluxes, including negative ones and excluding upper limits."""

    bands: tuple[Band, ...]
    band: Ints
    """Each point's index into ``bands``."""
    mjd: Floats
    flux: Floats
    """On ``ZERO_POINT`` in the AB system."""
    flux_err: Floats

    @property
    def detected(self) -> Bools:
        return self.flux >= MIN_SNR * self.flux_err

    def select_points(self, mask: Bools) -> LightCurve:
        """Select the points in ``mask``, and drop the bands that are left without points."""
        used_indices, band = np.unique(self.band[mask], return_inverse=True)
        bands = tuple(self.bands[band_index] for band_index in used_indices)
        return LightCurve(bands, band, self.mjd[mask], self.flux[mask], self.flux_err[mask])


@dataclass(frozen=True, slots=True, eq=False)
class CalibrationResult:
    curve: LightCurve
    unused_bands: Mapping[str, str]
    """For each band label in the photometry, the reason why some or all points were omitted."""


def calibrate_photometry(photometry: Photometry, bands: Mapping[str, Band]) -> CalibrationResult:
    """Convert to AB fluxes. ``bands`` maps the photometry's band labels to throughput curves."""
    is_measured = ~photometry.is_limit & (photometry.flux_err > 0)
    is_measured &= np.isfinite(photometry.mjd + photometry.flux + photometry.flux_err)
    offset = np.full(is_measured.size, np.nan)
    band_index = np.zeros(is_measured.size, dtype=np.int64)
    band_indices: dict[Band, int] = {}  # two spellings of one band share its color dispersion
    unused_bands = {}
    pairs = zip(
        photometry.band[is_measured].tolist(),
        photometry.mag_system[is_measured].tolist(),
        strict=True,
    )
    for label, stated_system in sorted(set(pairs)):
        band = bands.get(label)
        if band is None:
            unused_bands[label] = "its throughput curve is unknown"
        elif not (system := stated_system or band.usual_system):
            unused_bands[label] = (
                "no magnitude system is stated or usual for it, so give --mag-system"
            )
        elif system not in band.ab_offsets:
            unused_bands[label] = (
                f"no standard star's spectrum ties the {system} system to AB in it"
            )
        else:
            points = (
                is_measured & (photometry.band == label) & (photometry.mag_system == stated_system)
            )
            offset[points] = band.ab_offsets[system]
            band_index[points] = band_indices.setdefault(band, len(band_indices))

    # Sort the points, so that the order of the input rows cannot affect a fit's rounding.
    order = np.lexsort((photometry.flux_err, photometry.flux, photometry.mjd, band_index))
    order = order[np.isfinite(offset[order])]
    scale = 10 ** (-0.4 * offset[order])
    flux, flux_err = photometry.flux[order] * scale, photometry.flux_err[order] * scale
    curve = LightCurve(
        tuple(band_indices), band_index[order], photometry.mjd[order], flux, flux_err
    )
    return CalibrationResult(curve, unused_bands)


def concatenate_curves(curves: Sequence[LightCurve]) -> LightCurve:
    """Combine the points of several light curves of one supernova."""
    bands = tuple(dict.fromkeys(band for curve in curves for band in curve.bands))
    index_maps = [
        np.array([bands.index(band) for band in curve.bands], dtype=np.int64) for curve in curves
    ]
    return LightCurve(
        bands,
        np.concatenate(
            [index_map[curve.band] for index_map, curve in zip(index_maps, curves, strict=True)]
        ),
        np.concatenate([curve.mjd for curve in curves]),
        np.concatenate([curve.flux for curve in curves]),
        np.concatenate([curve.flux_err for curve in curves]),
    )
