"""Synthetic spectra of explosion models (B11 §4.3.4). They are read from files and never stored."""

import math
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from chandlery.ranking.correlations.maps import build_magnitude_table
from chandlery.results.table import ResultTable
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.lightcurves.bands import compute_ab_magnitude, load_bessell_band
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.ranking.correlations import compute_magnitude_map
from chandlery_pipelines.readers.discovery.files import discover_files
from chandlery_pipelines.readers.registry import read_file
from chandlery_pipelines.readers.source import SourceFile
from chandlery_pipelines.spectra.binning import bin_spectrum
from chandlery_pipelines.spectra.defaults import DEFAULT_RANGE
from chandlery_pipelines.spectra.prepare import RestSpectrum


def compute_explosion_map(
    paths: Sequence[Path],
    parsecs: float = 10.0,
    wave_min: float = DEFAULT_RANGE[0],
    wave_max: float = DEFAULT_RANGE[1],
) -> ResultTable:
    """Correlate each ratio with M_B. The files hold rest-frame f_λ at a distance of ``parsecs``."""
    if not 0 < parsecs < math.inf:
        raise ChandleryError(f"parsecs must be finite and greater than 0; got {parsecs:g}.")
    models = []
    for source in discover_files(paths, ReadOptions()):
        try:
            if isinstance(source, SourceFile):
                models += _measure_spectra(source)
            elif source.refused:
                raise ChandleryError(source.reason)
        except ChandleryError as error:
            raise ChandleryError(f"{source.path}: {error}") from None
    flux = np.array([bins for bins, _ in models])
    magnitudes = np.array([mag for _, mag in models]) - 5 * math.log10(parsecs / 10)
    if len(models) < 3:
        raise ChandleryError(f"A correlation needs 3 model spectra, and there are {len(models)}.")
    note = (
        f"{len(models)} synthetic spectra, taken to be at {parsecs:g} pc: "
        f"M_B is {magnitudes.min():.2f} to {magnitudes.max():.2f}."
    )
    return build_magnitude_table(
        compute_magnitude_map(flux, magnitudes, (wave_min, wave_max)), [note]
    )


def _measure_spectra(source: SourceFile) -> list[tuple[Floats, float]]:
    """Compute the binned flux and the Bessell B Vega magnitude of each spectrum in a file."""
    band, measurements = load_bessell_band("B"), []
    for spectrum in read_file(source).spectra:
        is_finite = np.isfinite(spectrum.flux)
        wave, flux = spectrum.wave[is_finite], spectrum.flux[is_finite]
        magnitude = compute_ab_magnitude(wave, flux, band) - band.ab_offsets["vega"]
        noiseless = RestSpectrum(wave, flux, np.zeros_like(flux), z=0.0)
        measurements.append((bin_spectrum(noiseless).flux, magnitude))
    if not measurements:
        raise ChandleryError("it contains no spectrum")
    return measurements
