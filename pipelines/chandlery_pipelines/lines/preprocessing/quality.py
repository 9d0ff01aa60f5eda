"""Checks of coverage, masking and S/N that a measurement must pass."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lines.grid import (
    NOT_COVERED_MESSAGE,
    STEP,
    WAVE,
    GriddedSpectrum,
    compute_running_mean,
    get_bin_slice,
)

MIN_SNR = 5.0
"""Per rest-frame Å, over the feature (Blondin et al. 2011)."""

_GAP_BINS = 5
"""1,500 km/s without data."""
_MASK_BINS = 12
"""The spline may interpolate over a wider range if only a narrow line was masked there."""


@dataclass(frozen=True, slots=True, eq=False)
class DataQuality:
    first_bin: int
    """The first bin with data."""
    last_bin: int
    in_gap: Bools
    in_mask: Bools
    """True in masked ranges that are too wide to interpolate over."""
    snr: Floats
    """Per Å, by the spectrum's stated errors as in the paper; NaN without data."""

    @classmethod
    def from_spectrum(cls, spectrum: GriddedSpectrum, clean_weight: Floats) -> Self:
        covered_bins = np.flatnonzero(spectrum.weight)
        weight = np.where(clean_weight > 0, spectrum.weight, np.nan)
        return cls(
            int(covered_bins[0]),
            int(covered_bins[-1]),
            _find_long_runs(spectrum.weight == 0, _GAP_BINS),
            _find_long_runs(clean_weight == 0, _MASK_BINS),
            spectrum.flux * np.sqrt(weight / (WAVE * STEP)),
        )

    def find_reliable_bins(self) -> Bools:
        """Flag the covered bins outside gaps and wide masks that have sufficient mean S/N."""
        snr = compute_running_mean(self.snr, np.isfinite(self.snr), 25)
        is_reliable = ~self.in_gap & ~self.in_mask & (snr >= MIN_SNR)
        is_reliable[: self.first_bin] = is_reliable[self.last_bin + 1 :] = False
        return is_reliable

    def check_coverage(self, blue: float, red: float) -> None:
        """Raise CannotDerive unless there are data, without gaps, from ``blue`` to ``red`` Å."""
        bins = get_bin_slice(blue, red)
        if bins.start < self.first_bin - 1 or bins.stop > self.last_bin + 2:
            raise CannotDerive(NOT_COVERED_MESSAGE)
        if np.count_nonzero(self.in_gap[bins.start + 1 : bins.stop - 1]):
            raise CannotDerive("falls in a gap of the spectrum")

    def check_quality(self, blue: float, red: float) -> None:
        """Raise CannotDerive unless the range is covered, unmasked and of sufficient S/N."""
        self.check_coverage(blue, red)
        bins = get_bin_slice(blue, red)
        # Interpolation is adequate at a peak, such as that under Na I D, but not in the trough.
        margin = (bins.stop - bins.start) // 4
        if np.count_nonzero(self.in_mask[bins.start + margin : bins.stop - margin]):
            raise CannotDerive("hidden by telluric absorption or other narrow lines")
        snr = self.snr[bins]
        snr = snr[np.isfinite(snr)]
        if not len(snr) or snr.sum() < MIN_SNR * len(snr):
            raise CannotDerive(f"S/N is under {MIN_SNR:g} per Å")


def _find_long_runs(flags: Bools, length: int) -> Bools:
    """Keep only the runs of at least ``length`` consecutive true flags."""
    box = np.ones(length)
    return np.convolve(np.convolve(flags, box, "valid") == length, box) > 0
