"""The stage that dates each supernova's peak and predicts its V-band light curve.

A supernova without a redshift or a Galactic E(B-V) is fitted here, and never in the stage ``salt``,
so that the assumed values cannot enter a distance or a sample.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby

import numpy as np
from sqlalchemy import Connection

from chandlery.config import SurveyConfig
from chandlery.db.bulk import Record, fetch_rows
from chandlery.lightcurves.curves import StoredCurve, get_curve_content, load_curves
from chandlery.lightcurves.salt_fits import StoredFit, load_preferred_fits
from chandlery.lightcurves.salt_models import get_active_model_digest, load_salt_model
from chandlery.lightcurves.tables import ForecastRow
from chandlery.work.derivation import Derivation, DerivedRows
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.bands import load_bessell_band
from chandlery_pipelines.lightcurves.curve import LightCurve, concatenate_curves
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.salt.first_points import estimate_peak
from chandlery_pipelines.lightcurves.salt.fit import SaltFit, TooFewPoints, fit_salt
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.lightcurves.salt.photometric_redshift import fit_salt_and_redshift
from chandlery_pipelines.lightcurves.salt.predict import (
    SaltParameters,
    convert_to_magnitude,
    predict_observed_flux,
)

VERSION = 3
ASSUMED_MW_EBV = 0.05
"""Typical outside the Galactic plane. The fitted c absorbs the difference from the true value."""

_PHASES = np.arange(-20.0, 51.0)
_NO_FORECAST: Record = dict.fromkeys(
    column.name for column in ForecastRow.__table__.columns if not column.primary_key
)


@dataclass(frozen=True, slots=True)
class PeakDate:
    """The origin of a supernova's phases."""

    t0: float
    z_helio: float
    provisional: bool

    def compute_phase(self, mjd: float) -> float:
        return (mjd - self.t0) / (1 + self.z_helio)


def load_peak_dates(conn: Connection, supernova_ids: Collection[int]) -> dict[int, PeakDate]:
    """Load the peak of each supernova whose fit supports phases."""
    rows = fetch_rows(
        conn,
        """
        SELECT supernova_id, t0, z_phase, provisional FROM survey.forecast
        WHERE supernova_id = ANY(:ids) AND reason IS NULL
        """,
        ids=list(supernova_ids),
    )
    return {supernova_id: PeakDate(*values) for supernova_id, *values in rows}


def plan_forecasts(
    conn: Connection, supernovae: dict[int, Supernova], config: SurveyConfig
) -> Iterator[Derivation]:
    fits = load_preferred_fits(conn, supernovae)
    for supernova_id, fit in fits.items():
        compute = partial(_derive_from_stored_fit, conn, fit, config.dust)
        yield Derivation(supernova_id, "", None, (VERSION, fit, config.dust), compute)
    if unfitted_ids := supernovae.keys() - fits.keys():
        curves = load_curves(conn, unfitted_ids).curves
        model_digest = get_active_model_digest(conn) if curves else None
        for supernova_id, group in groupby(curves, lambda stored: stored.supernova_id):
            supernova, curve = supernovae[supernova_id], _combine_usable_curves(list(group))
            fit_inputs = model_digest, supernova.z_helio, supernova.mw_ebv, config.dust
            inputs = VERSION, fit_inputs, curve and get_curve_content(curve)
            compute = partial(_derive_provisional_forecast, conn, curve, *fit_inputs)
            yield Derivation(supernova_id, "", None, inputs, compute)


def _combine_usable_curves(curves: Sequence[StoredCurve]) -> LightCurve | None:
    usable_curves = [stored.curve for stored in curves if stored.is_usable]
    return concatenate_curves(usable_curves) if usable_curves else None


def _derive_from_stored_fit(conn: Connection, fit: StoredFit, dust: Dust) -> DerivedRows:
    row = _build_fit_row(load_salt_model(conn, fit.model_digest), fit, dust)
    return DerivedRows({ForecastRow: [row]})


def _derive_provisional_forecast(
    conn: Connection,
    curve: LightCurve | None,
    model_digest: str | None,
    z_helio: float | None,
    mw_ebv: float | None,
    dust: Dust,
) -> DerivedRows:
    """Fit all photometry together. A failure is a row, since the stage ``salt`` has the problem."""
    try:
        if model_digest is None:
            raise CannotDerive("the survey has no SALT model (`chandlery models add PATH`)")
        if curve is None:
            raise CannotDerive("no measured flux is in a calibrated band (see survey.problem)")
        row = _fit_forecast_row(load_salt_model(conn, model_digest), curve, z_helio, mw_ebv, dust)
    except CannotDerive as error:
        row = {**_NO_FORECAST, "reason": f"There is no fit: {error}."}
    return DerivedRows({ForecastRow: [row]})


def _fit_forecast_row(
    model: SaltModel, curve: LightCurve, z_helio: float | None, mw_ebv: float | None, dust: Dust
) -> Record:
    fitted_ebv = ASSUMED_MW_EBV if mw_ebv is None else mw_ebv
    try:
        if z_helio is None:
            fit, z_err = fit_salt_and_redshift(model, curve, fitted_ebv, dust)
        else:
            fit, z_err = fit_salt(model, curve, z_helio, fitted_ebv, dust), None
        row = _build_fit_row(model, fit, dust)
    except TooFewPoints as error:
        params, t0_err, z_err = estimate_peak(model, curve, z_helio, fitted_ebv, dust)
        reason = f"The date is a rough estimate from the first points: {error}."
        row = {**_build_peak_row(model, params, t0_err, dust), "reason": reason}
    return {**row, "provisional": True, "fitted_z_err": z_err, "ebv_assumed": mw_ebv is None}


def _build_fit_row(model: SaltModel, fit: SaltFit | StoredFit, dust: Dust) -> Record:
    return {
        **_build_peak_row(model, fit.params, fit.t0_err, dust),
        "provisional": fit.provisional,
        "x1": fit.params.x1,
        "c": fit.params.c,
        "c_err": fit.c_err,
        "reduced_chi2": fit.chi2 / fit.ndof if fit.ndof else None,
        "n_outliers": fit.n_outliers,
        "reason": fit.phase_reason,
    }


def _build_peak_row(model: SaltModel, params: SaltParameters, t0_err: float, dust: Dust) -> Record:
    band = load_bessell_band("V")
    mjd = params.t0 + _PHASES * (1 + params.z_helio)
    flux = predict_observed_flux(model, params, band, mjd, dust)
    return {
        **_NO_FORECAST,
        "t0": params.t0,
        "t0_err": t0_err,
        "first_phase": _PHASES[0],
        "v_mag": convert_to_magnitude(flux) - band.ab_offsets["vega"],
        "z_phase": params.z_helio,
        "ebv_assumed": False,
    }
