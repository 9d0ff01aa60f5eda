"""The photometry stages: fits, a combined fit if none passes, and rest-frame light curves."""

from collections.abc import Iterator, Mapping
from dataclasses import asdict, dataclass, replace
from functools import partial
from itertools import groupby

import numpy as np
from sqlalchemy import Connection

from chandlery.config import SurveyConfig
from chandlery.lightcurves.curves import StoredCurve, get_curve_content, load_curves
from chandlery.lightcurves.downloads import store_bessell_bands
from chandlery.lightcurves.salt_fits import StoredFit, load_fits, mark_outliers
from chandlery.lightcurves.salt_models import get_active_model_digest, load_salt_model
from chandlery.lightcurves.tables import RestCurveRow, SaltFitRow
from chandlery.work.derivation import Derivation, DerivedRows
from chandlery.work.downloads import DownloadRequest, ResourceType, request_downloads
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.errors import CannotDerive, MissingInput
from chandlery_pipelines.lightcurves.band_names import make_band_key
from chandlery_pipelines.lightcurves.curve import concatenate_curves
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.rest_frame import compute_rest_photometry
from chandlery_pipelines.lightcurves.salt.fit import fit_salt
from chandlery_pipelines.lightcurves.sncosmo_registry import DEFAULT_MODEL, STANDARD_STARS

VERSION = 5
COMBINED = "combined"

_MODEL_REQUEST = DownloadRequest(ResourceType.MODEL, DEFAULT_MODEL)


@dataclass(frozen=True, slots=True)
class _FitInputs:
    """The inputs of a fit, apart from the points."""

    model_digest: str
    z_helio: float
    mw_ebv: float
    dust: Dust


def plan_fits(
    conn: Connection, supernovae: dict[int, Supernova], config: SurveyConfig
) -> Iterator[Derivation]:
    store_bessell_bands(conn)
    loaded = load_curves(conn, supernovae)
    model_digest = get_active_model_digest(conn)
    requests = {
        _make_band_request(name) for stored in loaded.curves for name in stored.unknown_bands
    }
    requests |= {
        DownloadRequest(ResourceType.STANDARD, star)
        for star in STANDARD_STARS
        if star in loaded.missing_stars
    }
    if loaded.curves and not model_digest:
        requests.add(_MODEL_REQUEST)
    download_reasons = request_downloads(conn, requests)

    for stored in loaded.curves:
        supernova = supernovae[stored.supernova_id]
        make_derivation = partial(
            Derivation, stored.supernova_id, _make_curve_key(stored), stored.title
        )
        if stored.is_dereddened:
            supernova = replace(supernova, mw_ebv=0.0)
        fit_inputs = _build_fit_inputs(supernova, model_digest, config)
        unused_message = (
            None if stored.lacks_calibration else _describe_unused_bands(stored, download_reasons)
        )
        if fit_inputs is None or stored.lacks_calibration:
            missing = _describe_missing_inputs(
                supernova, stored, download_reasons.get(_MODEL_REQUEST)
            )
            reason = f"{missing} {unused_message or ''}".strip()
            yield make_derivation(reason, partial(DerivedRows, problem=MissingInput(reason)))
        else:
            inputs = (VERSION, fit_inputs, get_curve_content(stored.curve), unused_message)
            yield make_derivation(
                inputs, partial(_derive_fit, conn, stored, fit_inputs, unused_message)
            )


def plan_combined_fits(
    conn: Connection, supernovae: dict[int, Supernova], config: SurveyConfig
) -> Iterator[Derivation]:
    model_digest = get_active_model_digest(conn)
    passing_ids = {
        supernova_id
        for supernova_id, fits in load_fits(conn, supernovae).items()
        if any(fit.passes and fit.instrument != COMBINED for fit in fits)
    }
    curves = load_curves(conn, supernovae.keys() - passing_ids).curves
    usable_curves = (stored for stored in curves if stored.is_usable and not stored.is_dereddened)
    for supernova_id, group in groupby(usable_curves, lambda stored: stored.supernova_id):
        parts = list(group)
        if len(parts) > 1 and (
            fit_inputs := _build_fit_inputs(supernovae[supernova_id], model_digest, config)
        ):
            curve = concatenate_curves([part.curve for part in parts])
            unused_bands = {
                band: reason for part in parts for band, reason in part.unused_bands.items()
            }
            combined = replace(
                parts[0], instrument=COMBINED, dataset="", curve=curve, unused_bands=unused_bands
            )
            inputs = (VERSION, fit_inputs, get_curve_content(curve), sorted(unused_bands))
            yield Derivation(
                supernova_id,
                COMBINED,
                COMBINED,
                inputs,
                partial(_derive_fit, conn, combined, fit_inputs, None),
            )


def plan_rest_curves(
    conn: Connection, supernovae: dict[int, Supernova], config: SurveyConfig
) -> Iterator[Derivation]:
    fits = load_fits(conn, supernovae)
    for stored in load_curves(conn, fits).curves:
        if stored.lacks_calibration:
            continue
        # Use the preferred fit unless this light curve has a fit that fails no cut.
        preferred, *other_fits = fits[stored.supernova_id]
        matching_fits = (
            fit
            for fit in other_fits
            if _make_curve_key(fit) == _make_curve_key(stored) and not fit.failed_cut
        )
        fit = next(matching_fits, preferred)
        curve = stored.curve
        if fit.n_outliers:
            curve = curve.select_points(~mark_outliers(conn, stored.supernova_id, fit, curve))
        # The fit may be another light curve's, which differs in whether it has Galactic dust.
        mw_ebv = 0.0 if stored.is_dereddened else supernovae[stored.supernova_id].mw_ebv
        if mw_ebv is None:
            continue
        fit = replace(fit, params=replace(fit.params, mw_ebv=mw_ebv))
        inputs = VERSION, fit, config.dust, get_curve_content(curve)
        compute = partial(_derive_rest_curves, conn, replace(stored, curve=curve), fit, config.dust)
        yield Derivation(
            stored.supernova_id, _make_curve_key(stored), stored.title, inputs, compute
        )


def _make_curve_key(curve: StoredCurve | StoredFit) -> str:
    return repr((curve.instrument, curve.dataset))


def _make_band_request(name: str) -> DownloadRequest:
    return DownloadRequest(ResourceType.BAND, make_band_key(name))


def _build_fit_inputs(
    supernova: Supernova, model_digest: str | None, config: SurveyConfig
) -> _FitInputs | None:
    if model_digest is None or supernova.z_helio is None or supernova.mw_ebv is None:
        return None
    return _FitInputs(model_digest, supernova.z_helio, supernova.mw_ebv, config.dust)


def _describe_missing_inputs(
    supernova: Supernova, stored: StoredCurve, no_model_reason: str | None
) -> str:
    requirements = {
        "a heliocentric redshift": supernova.z_helio is None,
        "a Galactic E(B-V) (ingest a catalog with name, ra, dec, mw_ebv)": supernova.mw_ebv is None,
        "its SNANA calibration file (ingest it with --calibration)": stored.lacks_calibration,
        f"a SALT model (`chandlery models add PATH`; {no_model_reason})": no_model_reason,
    }
    missing = [requirement for requirement, is_missing in requirements.items() if is_missing]
    return f"The fit needs {' and '.join(missing)}."


def _describe_unused_bands(
    stored: StoredCurve, download_reasons: Mapping[DownloadRequest, str]
) -> str | None:
    def describe_band(band: str, reason: str) -> str:
        if band in stored.unknown_bands:
            reason += f" ({download_reasons[_make_band_request(band)]})"
        return f"Band {band} is not used: {reason}."

    sentences = [describe_band(*pair) for pair in sorted(stored.unused_bands.items())]
    if any(band in stored.unknown_bands for band in stored.unused_bands):
        sentences.append("Add a throughput curve with `chandlery ingest FILE --band NAME`.")
    return " ".join(sentences) or None


def _derive_fit(
    conn: Connection, stored: StoredCurve, fit_inputs: _FitInputs, unused_message: str | None
) -> DerivedRows:
    model = load_salt_model(conn, fit_inputs.model_digest)
    try:
        fit = fit_salt(model, stored.curve, fit_inputs.z_helio, fit_inputs.mw_ebv, fit_inputs.dust)
    except CannotDerive as error:
        if not unused_message:
            raise CannotDerive(f"There is no fit: {error}.") from error
        detail = f" The rest gives no fit: {error}." if stored.curve.mjd.size else ""
        raise MissingInput(unused_message + detail) from error
    attribute_columns = (
        "t0_err",
        "mb",
        "mb_err",
        "x1_err",
        "c_err",
        "dm15",
        "chi2",
        "ndof",
        "provisional",
        "noise_errors",
        "phase_reason",
        "color_reason",
    )
    row = {
        "instrument": stored.instrument,
        "dataset": stored.dataset,
        "model_digest": fit_inputs.model_digest,
        **asdict(fit.params),
        **{name: getattr(fit, name) for name in attribute_columns},
        "cov_mb_x1": fit.covariance[0, 1],
        "cov_mb_c": fit.covariance[0, 2],
        "cov_x1_c": fit.covariance[1, 2],
        "failed_cut": fit.failed_cut,
        "passes": fit.passes,
        "preference": np.array(fit.preference),
        "outlier_band": [outlier.band for outlier in fit.outliers],
        "outlier_mjd": np.array([outlier.mjd for outlier in fit.outliers]),
        "outlier_flux": np.array([outlier.flux for outlier in fit.outliers]),
        "outlier_residual": np.array([outlier.residual for outlier in fit.outliers]),
        "bands": fit.bands,
        "dropped_bands": sorted({*fit.dropped_bands, *stored.unused_bands}),
    }
    return DerivedRows(
        {SaltFitRow: [row]}, MissingInput(unused_message) if unused_message else None
    )


def _derive_rest_curves(
    conn: Connection, stored: StoredCurve, fit: StoredFit, dust: Dust
) -> DerivedRows:
    rest = compute_rest_photometry(
        load_salt_model(conn, fit.model_digest), fit.params, stored.curve, dust
    )
    rows = [
        {
            "band": letter,
            "instrument": stored.instrument,
            "dataset": stored.dataset,
            "z_helio": fit.params.z_helio,
            "t0": fit.params.t0,
            "is_dated": fit.phase_reason is None,
            "observed_band": rest.observed_band[points].tolist(),
            "mjd": rest.mjd[points],
            "mag": rest.mag[points],
            "mag_err": rest.mag_err[points],
        }
        for letter in np.unique(rest.band)
        for points in [rest.band == letter]
    ]
    return DerivedRows({RestCurveRow: rows})
