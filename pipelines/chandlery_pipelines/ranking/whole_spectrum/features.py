"""Each supernova's spectral shape, and what remains of it at fixed phase, x1 and c."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import SPECTRUM
from chandlery_pipelines.ranking.sample import Sample, SampleSpectra
from chandlery_pipelines.spectra.grid import CENTRES

_PHASE_UNIT_DAYS = 10.0
_SCATTER_AT_MAXIMUM = 0.04
"""In ln f. Its square doubles at ``_SCATTER_DOUBLING_DAYS`` from maximum."""
_SCATTER_DOUBLING_DAYS = 6.0
_MIN_BIN_COUNT = 3
"""The projection removes two degrees of freedom."""


@dataclass(frozen=True, slots=True, eq=False)
class SpectrumFeatures:
    """The m spectra of a sorted sample of n supernovae that have a positive flux in all k bins."""

    owner_rows: Ints
    """(m,): the row of each spectrum's supernova."""
    shapes: Floats
    """(m, k): ln of the color-corrected flux, without a constant and a term linear in ln λ."""
    design: Floats
    """(m, 8): the result of ``build_trend_design``."""
    regression_weights: Floats
    mean_shapes: Floats
    """(n, k): weighted means over each supernova's spectra. NaN if it has none."""
    mean_design: Floats

    @classmethod
    def from_sample(cls, sample: Sample, bins: Ints | None = None) -> Self:
        """Use ``bins``, by default those of the sample's wavelength range."""
        if (spectra := sample.spectra) is None:
            raise ChandleryError(f"{SPECTRUM} needs binned spectra, and this sample has none")
        bins = spectra.bins if bins is None else bins
        if len(bins) < _MIN_BIN_COUNT:
            raise ChandleryError(f"{SPECTRUM} needs {_MIN_BIN_COUNT} bins or more; got {len(bins)}")
        flux, relative_err = spectra.corrected[:, bins], spectra.relative_err[:, bins]
        is_usable = ((flux > 0) & np.isfinite(flux + relative_err)).all(axis=1)
        owner_rows = np.searchsorted(sample.names, spectra.owner[is_usable])
        shapes = _remove_scale_and_tilt(np.log(flux[is_usable]), bins)
        design = build_trend_design(sample, spectra)[is_usable]
        weights = _compute_weights(spectra.phase[is_usable], relative_err[is_usable])

        def average_by_supernova(values: Floats) -> Floats:
            sums = np.zeros((len(sample), values.shape[1]))
            np.add.at(sums, owner_rows, weights[:, None] * values)
            weight_sums = np.bincount(owner_rows, weights, len(sample))
            return sums / np.where(weight_sums > 0, weight_sums, np.nan)[:, None]

        return cls(
            owner_rows=owner_rows,
            shapes=shapes,
            design=design,
            regression_weights=weights / np.bincount(owner_rows)[owner_rows],
            mean_shapes=average_by_supernova(shapes),
            mean_design=average_by_supernova(design),
        )

    @property
    def present(self) -> Bools:
        return np.isfinite(self.mean_shapes[:, 0])

    def fit_trend(self, is_training: Bools) -> Floats:
        """Regress each bin on the design, over the supernovae in ``is_training``. Return (8, k)."""
        weighted_design = self.design.T * (self.regression_weights * is_training[self.owner_rows])
        # The pseudo-inverse accepts spectra that all have the same phase.
        inverse = np.linalg.pinv(weighted_design @ self.design, rtol=1e-12, hermitian=True)
        return inverse @ (weighted_design @ self.shapes)

    def compute_remainders(self, trend: Floats) -> Floats:
        """Return the vector s of each supernova, as (n, k)."""
        return self.mean_shapes - self.mean_design @ trend


def build_trend_design(sample: Sample, spectra: SampleSpectra) -> Floats:
    """Return 1, p, p², p³, x1, x1 p, x1 p² and c for each spectrum, with p = phase / 10 d."""
    rows = np.searchsorted(sample.names, spectra.owner)
    powers = np.vander(spectra.phase / _PHASE_UNIT_DAYS, 4, increasing=True)
    return np.column_stack([powers, sample.x1[rows, None] * powers[:, :3], sample.c[rows]])


def _remove_scale_and_tilt(log_flux: Floats, bins: Ints) -> Floats:
    basis, _ = np.linalg.qr(np.vander(np.log(CENTRES[bins]), 2))
    return log_flux - log_flux @ basis @ basis.T


def _compute_weights(phase: Floats, relative_err: Floats) -> Floats:
    intrinsic_variance = _SCATTER_AT_MAXIMUM**2 * (1 + (phase / _SCATTER_DOUBLING_DAYS) ** 2)
    return 1 / (intrinsic_variance + np.median(relative_err, axis=1) ** 2)
