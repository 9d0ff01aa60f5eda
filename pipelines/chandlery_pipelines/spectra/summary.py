"""The quantities derived from one prepared spectrum and its supernova's light-curve fit."""

from dataclasses import dataclass

from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters, predict_rest_flux
from chandlery_pipelines.spectra.binning import BinnedSpectrum, SaltColor, bin_spectrum, compute_snr
from chandlery_pipelines.spectra.color import (
    COLOR_WAVE,
    compute_color_flux,
    compute_delta_bv,
    compute_synthetic_bv,
)
from chandlery_pipelines.spectra.prepare import RestSpectrum, rescale_errors


@dataclass(frozen=True, slots=True, eq=False)
class SpectrumSummary:
    phase: float | None
    """Rest-frame days since the light curve's t0."""
    snr: float
    """Per rest-frame Å."""
    bv: float | None
    """Synthetic rest-frame B-V, Vega mag."""
    delta_bv: float | None
    bins: BinnedSpectrum


def summarise_spectrum(
    spectrum: RestSpectrum,
    mjd: float,
    fit: tuple[SaltModel, SaltParameters] | None,
    is_warped: bool = False,
) -> SpectrumSummary:
    """Derive the summary. If ``fit`` is None, it has no phase, Δ(B-V) or color correction.

    Nor has it a Δ(B-V) if ``is_warped``: a spectrum matched to photometry agrees by construction.
    """
    flux = compute_color_flux(spectrum)
    phase = delta_bv = color = None
    if fit is not None:
        model, params = fit
        phase = float(params.compute_phase(mjd))
        if not is_warped:
            delta_bv = compute_delta_bv(flux, predict_rest_flux(model, params, phase, COLOR_WAVE))
        color = SaltColor(params.c, model.interpolate_color_law)
    bins = bin_spectrum(rescale_errors(spectrum), color, delta_bv)
    return SpectrumSummary(phase, compute_snr(spectrum), compute_synthetic_bv(flux), delta_bv, bins)
