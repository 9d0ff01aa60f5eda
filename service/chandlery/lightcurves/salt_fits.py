"""Queries for stored SALT fits. Any login can run them."""

from collections.abc import Collection
from dataclasses import dataclass, fields

import numpy as np
from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery.supernovae.lookup import find_supernova
from chandlery_pipelines.arrays import Bools
from chandlery_pipelines.lightcurves.curve import LightCurve
from chandlery_pipelines.lightcurves.salt.predict import SaltParameters

_PARAMETER_COLUMNS = ", ".join(field.name for field in fields(SaltParameters))


@dataclass(frozen=True, slots=True)
class StoredFit:
    """The columns of ``survey.salt_fit`` that later stages depend on."""

    instrument: str
    dataset: str
    model_digest: str
    """The argument of `load_salt_model`."""
    t0_err: float
    c_err: float
    chi2: float
    ndof: int
    n_outliers: int
    provisional: bool
    failed_cut: str | None
    phase_reason: str | None
    color_reason: str | None
    passes: bool
    params: SaltParameters


def load_fits(conn: Connection, supernova_ids: Collection[int]) -> dict[int, list[StoredFit]]:
    """Load the fits of each supernova that has any, with the preferred fit first."""
    fit_columns = [field.name for field in fields(StoredFit)][:-1]
    rows = conn.execute(
        text(f"""
            SELECT supernova_id, {", ".join(fit_columns)}, {_PARAMETER_COLUMNS} FROM survey.salt_fit
            WHERE supernova_id = ANY(:ids) ORDER BY preferred DESC, instrument, dataset
        """),
        {"ids": list(supernova_ids)},
    )
    fits: dict[int, list[StoredFit]] = {}
    for supernova_id, *values in rows:
        values[len(fit_columns) :] = [SaltParameters(*values[len(fit_columns) :])]
        fits.setdefault(supernova_id, []).append(StoredFit(*values))
    return fits


def load_preferred_fits(conn: Connection, supernova_ids: Collection[int]) -> dict[int, StoredFit]:
    return {supernova_id: fits[0] for supernova_id, fits in load_fits(conn, supernova_ids).items()}


def mark_outliers(conn: Connection, supernova_id: int, fit: StoredFit, curve: LightCurve) -> Bools:
    """Return the mask of the points of ``curve`` that ``fit`` rejected."""
    statement = text("""
        SELECT mjd, ab_flux FROM survey.salt_outlier
        WHERE supernova_id = :id AND instrument = :instrument AND dataset = :dataset
    """)
    parameters = {"id": supernova_id, "instrument": fit.instrument, "dataset": fit.dataset}
    is_outlier = np.zeros(curve.mjd.size, np.bool_)
    for mjd, flux in conn.execute(statement, parameters):
        is_outlier |= (curve.mjd == mjd) & (curve.flux == flux)
    return is_outlier


def list_fits(conn: Connection, name: str | None = None) -> ResultTable:
    """List the rows of ``survey.salt_fit`` for the supernova ``name``, or for all supernovae."""
    supernova_id = find_supernova(conn, name)[0] if name else None
    condition = "WHERE supernova_id = :id" if name else ""
    statement = f"SELECT * FROM survey.salt_fit {condition} ORDER BY name, instrument, dataset"
    return query_table(conn, statement, id=supernova_id)
