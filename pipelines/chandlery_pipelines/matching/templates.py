"""Sets of templates, and those that need no download: Hsiao et al. (2007) and a SALT model."""

from dataclasses import dataclass
from functools import cache, lru_cache
from importlib.metadata import distribution

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.matching.flattening import EDGES, FlatSpectra, flatten_grid
from chandlery_pipelines.spectra.means import compute_mean_flux
from chandlery_pipelines.spectra.prepare import RestSpectrum

_FIRST_PHASE = -15.0
"""Days. Earlier epochs of both models have almost no flux, and no data constrain their features."""
_SALT_PHASE_STEP = 2.0
_X1_STEP, _MAX_X1 = 0.5, 2.5


@dataclass(frozen=True, slots=True, eq=False)
class Templates:
    """Rest-frame spectra, and the phase of each in days from B maximum."""

    spectra: FlatSpectra
    phases: Floats


@cache
def build_hsiao_templates() -> Templates:
    """Build a normal Type Ia's templates, every 5 d from -15 to +85 d."""
    from astropy.io import fits  # slow to import, though much less so than sncosmo

    path = distribution("sncosmo").locate_file("sncosmo/data/models/Hsiao_SED_V3_subsampled.fits")
    flux, header = fits.getdata(str(path), header=True)
    wave = header["CRVAL1"] + header["CDELT1"] * np.arange(header["NAXIS1"], dtype=np.float64)
    phases = header["CRVAL2"] + header["CDELT2"] * np.arange(header["NAXIS2"], dtype=np.float64)
    has_flux = phases >= _FIRST_PHASE
    return _build_templates(wave, flux[has_flux].astype(np.float64), phases[has_flux])


def build_salt_templates(model: SaltModel, x1: float = 0.0) -> Templates:
    """Build ``model``'s templates every 2 d, at ``x1`` rounded to 0.5 and limited to ±2.5."""
    return _build_salt_templates(
        model, round(min(max(x1, -_MAX_X1), _MAX_X1) / _X1_STEP) * _X1_STEP
    )


@lru_cache(maxsize=32)
def _build_salt_templates(model: SaltModel, x1: float) -> Templates:
    stride = max(round(_SALT_PHASE_STEP / (model.phases[1] - model.phases[0])), 1)
    indices = np.flatnonzero(model.phases >= _FIRST_PHASE)[::stride]
    flux = model.components[:, 0, indices] + x1 * model.components[:, 1, indices]
    return _build_templates(model.wave, flux.T, model.phases[indices])


def _build_templates(wave: Floats, fluxes: Floats, phases: Floats) -> Templates:
    binned = [
        compute_mean_flux(RestSpectrum(wave, flux, np.zeros_like(flux), 0), EDGES[:-1], EDGES[1:])[
            0
        ]
        for flux in fluxes
    ]
    return Templates(flatten_grid(np.array(binned)), phases)
