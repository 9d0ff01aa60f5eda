"""Stored runs of the distance models as tables. Only public views are read."""

from dataclasses import replace

from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError


def list_distance_models(conn: Connection, run_id: int) -> ResultTable:
    """Tabulate a stored run like Tables 1 and 2 of He, Wang & Huang (2018)."""
    run = conn.execute(
        text("SELECT * FROM survey.fpca_run WHERE run_id = :id"), {"id": run_id}
    ).first()
    if run is None:
        raise ChandleryError(
            f"There is no run {run_id} of the distance models: see survey.fpca_run."
        )
    table = query_table(
        conn,
        """
        SELECT run_id, color_cut, model, n, wrms, sigma_pred, sigma_pred_err, chi2, dof,
               alpha, alpha_err, delta, delta_err, eta
        FROM survey.fpca_model WHERE run_id = :id
        ORDER BY right(model, 1) > '2', color_cut, model
        """,
        id=run_id,
    )
    notes = [f"Run {run_id}, with basis {run.basis}. Its function δ(q) is in survey.fpca_delta."]
    if skipped_cuts := [f"{cut:g}" for cut in run.color_cuts if cut not in table["color_cut"]]:
        notes.append(f"Too few supernovae are bluer than {', '.join(skipped_cuts)}.")
    return replace(table, notes=notes)
