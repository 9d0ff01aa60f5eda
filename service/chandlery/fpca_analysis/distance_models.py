"""Runs of the distance models M1 to M4 and S1 to S4."""

import math
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection, func, select, text, update
from sqlalchemy.dialects.postgresql import insert as upsert

from chandlery.backend import Backend
from chandlery.db.bulk import Record, insert_records
from chandlery.db.models import Json
from chandlery.fpca.current_basis import require_basis
from chandlery.fpca_analysis.cuts import MODEL_CUTS
from chandlery.fpca_analysis.listings import list_distance_models
from chandlery.fpca_analysis.tables import FpcaModelRow, FpcaRunRow
from chandlery.results.table import ResultTable
from chandlery.samples.conditions import bind_cuts
from chandlery.samples.cuts import Cuts
from chandlery.samples.resolution import resolve_cuts
from chandlery.samples.screening import SCREEN_SQL
from chandlery.samples.serialization import serialize_cuts
from chandlery.samples.snapshots import open_current_snapshot
from chandlery.work.derivation import compute_fingerprint
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.fpca.analysis.distances import (
    DistanceInput,
    DistanceModel,
    fit_distance_models,
)
from chandlery_pipelines.fpca.basis import Template
from chandlery_pipelines.fpca.settings import COLOR_CUTS

VERSION = 1
"""Of the distance models and of a run's stored ``inputs``. Raise it when either changes."""
MAX_COLOR_CUTS = 20


def evaluate_distance_models(
    backend: Backend,
    cut_options: Mapping[str, Any],
    saved_sample: str | None,
    color_cuts: Sequence[float],
    wait: Callable[[Backend], None] = Backend.wait_for_workers,
) -> ResultTable:
    """Wait for pending tasks, run the models on the selected sample, and tabulate the run."""
    with open_current_snapshot(backend, wait) as snapshot, backend.begin() as conn:
        cuts = resolve_cuts(snapshot, cut_options, saved_sample, MODEL_CUTS)
        run_id = run_distance_models(conn, snapshot, cuts, color_cuts)
    return backend.read(list_distance_models, run_id)


def run_distance_models(
    conn: Connection, snapshot: Connection, cuts: Cuts, color_cuts: Sequence[float] = COLOR_CUTS
) -> int:
    """Store a run of the data in ``snapshot`` and return its ID.

    The ID is an earlier run's if the inputs are unchanged.
    """
    limits = sorted({float(cut) for cut in color_cuts})
    if not 0 < len(limits) <= MAX_COLOR_CUTS or not all(map(math.isfinite, limits)):
        raise ChandleryError(
            f"There must be 1 to {MAX_COLOR_CUTS} color cuts, each a finite number; got {limits}."
        )
    basis_number, basis = require_basis(snapshot)
    supernovae = _load_distance_inputs(snapshot, cuts)
    template = basis.templates["B"]
    models = fit_distance_models(supernovae, template, limits)

    run = {
        "version": VERSION,
        "basis": basis_number,
        "cuts": serialize_cuts(cuts),
        "color_cuts": limits,
        "inputs": {supernova.name: serialize_input(supernova) for supernova in supernovae},
    }
    # Runs are matched by value, since revision 0001 computed fingerprints differently. The unique
    # fingerprint only prevents duplicates from concurrent transactions.
    matching_run = select(FpcaRunRow.run_id).filter_by(**run).order_by(FpcaRunRow.run_id).limit(1)
    if run_id := conn.scalar(matching_run):
        conn.execute(update(FpcaRunRow).filter_by(run_id=run_id).values(requested_at=func.now()))
        return run_id
    statement = upsert(FpcaRunRow).values(**run, fingerprint=compute_fingerprint(run))
    if run_id := conn.scalar(statement.on_conflict_do_nothing().returning(FpcaRunRow.run_id)):
        rows = [_build_model_row(run_id, model, template) for model in models]
        insert_records(conn, FpcaModelRow, rows)
    return run_id or conn.scalars(matching_run).one()


def serialize_input(supernova: DistanceInput) -> Json:
    """Serialize an entry of a run's ``inputs``, with the keys that ``survey.fpca_input`` reads."""
    return {
        "name": supernova.name,
        "z_cmb": supernova.z_cmb,
        "z_err": supernova.z_err,
        "m_peak": supernova.m_peak,
        "m_peak_err": supernova.m_peak_err,
        "color": supernova.color,
        "dm15": supernova.dm15,
        "scores": list(supernova.scores),
        "salt_dm15": supernova.salt_dm15,
        "x1": supernova.x1,
        "slope": supernova.slope,
        "b_bv": supernova.b_bv,
    }


def _load_distance_inputs(conn: Connection, cuts: Cuts) -> list[DistanceInput]:
    """Load the sample's supernovae that have a color and whose B fit passes ``cuts.max_chi2``."""
    rows = conn.execute(
        text(f"""
            SELECT member.name, member.z_cmb, coalesce(member.z_err, 0), b.m_peak, b.m_peak_err,
                   color, b.dm15, ARRAY[score1, score2, score3, score4], salt.dm15, salt.x1,
                   slope, b_bv
            FROM {SCREEN_SQL} AS member
            JOIN survey.salt_fit AS salt USING (supernova_id)
            JOIN survey.fpca_fit AS b USING (supernova_id)
            JOIN survey.cmagic USING (supernova_id)
            WHERE cut IS NULL AND salt.preferred AND salt.dm15 IS NOT NULL
              AND b.preferred AND b.band = 'B' AND cmagic.preferred
              AND (b.chi2 / b.ndof > :max_chi2) IS NOT TRUE
            ORDER BY member.name
        """),
        {"cuts": bind_cuts(conn, cuts), "max_chi2": cuts.max_chi2},
    )
    return [DistanceInput(*row) for row in rows]


def _build_model_row(run_id: int, model: DistanceModel, template: Template) -> Record:
    fit, delta_function = model.fit, model.compute_delta_function(template)
    delta, delta_err = delta_function or (None, None)
    return {
        "run_id": run_id,
        "color_cut": model.color_cut,
        "model": model.model,
        "wrms": model.wrms,
        "sigma_pred": model.score.sigma_pred,
        "sigma_pred_err": model.score.sigma_pred_err,
        "chi2": fit.chi2,
        "dof": fit.dof,
        "eta": fit.eta if delta_function else None,
        "coefficients": fit.coefficients,
        "errors": np.sqrt(np.abs(fit.cov.diagonal())),
        "names": [member.name for member in model.members],
        "mu_z": model.mu_z,
        "residual": fit.held_out,
        "residual_err": np.sqrt(model.noise),
        "phase": template.phases if delta_function else None,
        "delta": delta,
        "delta_err": delta_err,
    }
