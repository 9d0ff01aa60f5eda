"""Scoring light curves against the current basis."""

from collections.abc import Collection, Iterator
from functools import partial

from sqlalchemy import Connection

from chandlery.config import SurveyConfig
from chandlery.db.bulk import Record
from chandlery.fpca.current_basis import StoredBasis, load_current_basis, lock_basis_shared
from chandlery.fpca.curves import RestCurves, load_curves
from chandlery.fpca.tables import CmagicRow, FpcaFitRow, FpcaLightCurveRow
from chandlery.work.derivation import Derivation, DerivedRows
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.fpca.curves import BandCurve
from chandlery_pipelines.fpca.fitting.band_fit import BandFit, fit_band
from chandlery_pipelines.fpca.fitting.colors import (
    FittedBand,
    build_color_track,
    compute_color_at_maximum,
    fit_cmagic,
)
from chandlery_pipelines.fpca.training.train import is_well_sampled

STAGE = "fpca"
VERSION = 1


def plan_scores(
    conn: Connection, supernovae: dict[int, Supernova], config: SurveyConfig
) -> Iterator[Derivation]:
    lock_basis_shared(conn)
    return build_score_jobs(conn, supernovae, load_current_basis(conn))


def build_score_jobs(
    conn: Connection, supernova_ids: Collection[int], current: StoredBasis | None
) -> Iterator[Derivation]:
    for curves in load_curves(conn, supernova_ids):
        points = [
            (curve.band, curve.z_helio, curve.t0, curve.mjd, curve.mag, curve.mag_err)
            for curve in curves.bands
        ]
        yield Derivation(
            curves.supernova_id,
            key=repr((curves.instrument, curves.dataset)),
            subject=f"{curves.instrument} {curves.dataset}".strip(),
            inputs=(VERSION, current and current.number, curves.has_training_type, points),
            compute=partial(_score_light_curve, curves, current),
        )


def _score_light_curve(curves: RestCurves, current: StoredBasis | None) -> DerivedRows:
    fitted_bands: dict[str, FittedBand] = {}
    fit_rows: list[Record] = []
    bands_by_reason: dict[str, list[str]] = {}
    if current:
        for curve in curves.bands:
            try:
                fitted_bands[curve.band] = _fit_curve(curve, current)
                fit_rows.append(
                    _build_fit_row(curve.band, current.number, fitted_bands[curve.band].fit)
                )
            except CannotDerive as error:
                bands_by_reason.setdefault(str(error), []).append(curve.band)

    cmagic_rows, color_err = [], None
    if "B" in fitted_bands and "V" in fitted_bands:
        try:
            color, color_err = compute_color_at_maximum(fitted_bands["B"], fitted_bands["V"])
            cmagic_rows.append(
                {"color": color, **_build_cmagic_row(fitted_bands["B"], fitted_bands["V"])}
            )
        except CannotDerive as error:
            bands_by_reason[str(error)] = ["B-V"]

    summary = {
        "instrument": curves.instrument,
        "dataset": curves.dataset,
        "trainable": curves.has_training_type
        and any(is_well_sampled(curve) for curve in curves.bands if curve.band == "B"),
        "n_bands": len(fit_rows),
        "color_err": color_err,
    }
    problem = " ".join(
        f"No fit in {', '.join(bands)}: {reason}." for reason, bands in bands_by_reason.items()
    )
    return DerivedRows(
        {FpcaLightCurveRow: [summary], FpcaFitRow: fit_rows, CmagicRow: cmagic_rows},
        CannotDerive(problem) if problem else None,
    )


def _fit_curve(curve: BandCurve, current: StoredBasis) -> FittedBand:
    if (template := current.basis.templates.get(curve.band)) is None:
        raise CannotDerive("the basis has no template for lack of training light curves")
    return FittedBand(curve, template, fit_band(curve, template))


def _build_fit_row(band: str, basis_number: int, fit: BandFit) -> Record:
    return {
        "band": band,
        "basis": basis_number,
        "t_peak": fit.t_peak,
        "m_peak": fit.m_peak,
        "scores": fit.scores,
        "covariance": fit.cov.ravel(),
        "dm15": fit.dm15,
        "dm15_err": fit.dm15_err,
        "chi2": fit.chi2,
        "ndof": fit.ndof,
        "n_outliers": fit.n_outliers,
    }


def _build_cmagic_row(b: FittedBand, v: FittedBand) -> Record:
    track = build_color_track(b, v)
    try:
        line, reason = fit_cmagic(track), None
    except CannotDerive as error:
        line, reason = None, f"{error}."
    return {
        "phase": track.phase,
        "b": track.b,
        "b_err": track.b_err,
        "v": track.v,
        "v_err": track.v_err,
        "slope": line and line.slope,
        "slope_err": line and line.slope_err,
        "b_bv": line and line.b_bv,
        "b_bv_err": line and line.b_bv_err,
        "chi2": line and line.chi2,
        "n_points": line and line.n_points,
        "reason": reason,
    }
