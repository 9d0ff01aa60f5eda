"""The stage that derives each spectrum's phase, S/N, Δ(B-V) and binned fluxes."""

from collections.abc import Iterator
from dataclasses import asdict
from functools import partial

from sqlalchemy import Connection

from chandlery.config import SurveyConfig
from chandlery.db.bulk import Record
from chandlery.lightcurves.forecast import PeakDate, load_peak_dates
from chandlery.lightcurves.salt_fits import StoredFit, load_preferred_fits
from chandlery.lightcurves.salt_models import load_salt_model
from chandlery.spectra.observations import NO_DUST_MESSAGE, Observation, load_observations
from chandlery.spectra.tables import BinnedFluxRow, SpectrumSummaryRow
from chandlery.work.derivation import Derivation, DerivedRows
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.errors import CannotDerive, MissingInput
from chandlery_pipelines.options import Flag
from chandlery_pipelines.spectra.binning import compute_snr
from chandlery_pipelines.spectra.summary import summarise_spectrum

VERSION = 3

_NO_FIT_MESSAGE = (
    "The phase, Δ(B-V) and color correction need a SALT fit of the supernova's light curve."
)
_UNMEASURED: Record = dict.fromkeys(("snr", "estimated_errors", "bv", "delta_bv"))


def plan_spectra(
    conn: Connection, supernovae: dict[int, Supernova], config: SurveyConfig
) -> Iterator[Derivation]:
    fits = load_preferred_fits(conn, supernovae)
    peaks = load_peak_dates(conn, supernovae)
    for observation in load_observations(conn, supernovae, config):
        fit, peak = fits.get(observation.supernova_id), peaks.get(observation.supernova_id)
        inputs = (
            VERSION,
            observation.inputs,
            peak,
            fit and (fit.model_digest, fit.params, fit.c_err, fit.color_reason),
        )
        compute = partial(_derive_spectrum, conn, observation, fit, peak)
        yield Derivation(
            observation.supernova_id,
            str(observation.spectrum_id),
            observation.file_name,
            inputs,
            compute,
        )


def _derive_spectrum(
    conn: Connection, observation: Observation, fit: StoredFit | None, peak: PeakDate | None
) -> DerivedRows:
    """Derive the rows that the available inputs allow, and report the first missing input."""
    build_rows = partial(_build_summary_rows, observation, peak)
    try:
        spectrum = observation.load_spectrum(conn, require_dust=False)
    except CannotDerive as problem:
        return DerivedRows({SpectrumSummaryRow: build_rows()}, problem)
    if not observation.has_dust:
        snr_rows = build_rows(snr=compute_snr(spectrum), estimated_errors=spectrum.estimated_errors)
        return DerivedRows({SpectrumSummaryRow: snr_rows}, MissingInput(NO_DUST_MESSAGE))

    fit_problem = _find_fit_problem(fit)
    fit = None if fit_problem else fit
    light_curve = (load_salt_model(conn, fit.model_digest), fit.params) if fit else None
    is_warped = Flag.WARPED in observation.flags
    summary = summarise_spectrum(spectrum, observation.mjd, light_curve, is_warped)
    summary_rows = build_rows(
        snr=summary.snr,
        estimated_errors=spectrum.estimated_errors,
        bv=summary.bv,
        delta_bv=summary.delta_bv,
    )
    bins = asdict(summary.bins) | {"c_err": fit and fit.c_err}
    return DerivedRows({SpectrumSummaryRow: summary_rows, BinnedFluxRow: [bins]}, fit_problem)


def _find_fit_problem(fit: StoredFit | None) -> MissingInput | None:
    if fit is None:
        return MissingInput(_NO_FIT_MESSAGE)
    if fit.color_reason is None:
        return None
    quantities = "phase, Δ(B-V)" if fit.phase_reason else "Δ(B-V)"
    return MissingInput(
        f"The SALT fit supports no {quantities} or color correction. {fit.color_reason}"
    )


def _build_summary_rows(
    observation: Observation, peak: PeakDate | None, **measured: object
) -> list[Record]:
    """Build a row per arm. The first contains the measurements of the joined spectrum."""
    first_row, *other_rows = (
        {
            "supernova_id": observation.supernova_id,
            "spectrum_id": arm.spectrum_id,
            "joined_to": observation.spectrum_id,
            "flags": None,
            "phase": peak and peak.compute_phase(arm.mjd),
            "provisional": peak and peak.provisional,
            **_UNMEASURED,
        }
        for arm in observation.arms
    )
    flags = sorted(flag.value for flag in observation.flags) if other_rows else None
    return [first_row | {"joined_to": None, "flags": flags, **measured}, *other_rows]
