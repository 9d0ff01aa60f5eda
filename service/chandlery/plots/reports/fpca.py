"""The tables and figures of the current FPCA basis, and of a run of the distance models."""

from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.fpca.status import explain_missing_basis
from chandlery.fpca_analysis.listings import list_distance_models
from chandlery.plots.figure import Figure
from chandlery.plots.figure_types import try_build_figure
from chandlery.results.table import ResultTable
from chandlery.samples.serialization import deserialize_cuts, summarize_applied_cuts
from chandlery_pipelines.fpca.settings import ClassScheme

_BANDS_SQL = "SELECT * FROM survey.fpca_basis WHERE is_current ORDER BY strpos('BVRI', band)"
_RECENT_RUNS_SQL = """
    SELECT run_id, basis FROM survey.fpca_run ORDER BY requested_at DESC, run_id DESC LIMIT 8
"""


@dataclass(frozen=True, slots=True)
class DistanceModelReport:
    run_id: int
    created_at: datetime
    basis: int
    cuts: dict[str, Any]
    models: ResultTable
    delta_figure: Figure | str


@dataclass(frozen=True, slots=True)
class FpcaReport:
    bands: list[dict[str, Any]]
    """The rows of ``survey.fpca_basis`` for the current basis."""
    component_figures: list[Figure | str]
    recent_runs: list[dict[str, Any]]
    run: DistanceModelReport | None


def load_fpca_report(connection: Connection, run_id: int | None = None) -> FpcaReport | str:
    """Report on ``run_id``, by default the last one requested. Without a basis, say why."""
    if reason := explain_missing_basis(connection):
        return reason
    bands = query_table(connection, _BANDS_SQL)
    recent_runs = query_table(connection, _RECENT_RUNS_SQL)
    if run_id is None:
        run_id = next(iter(recent_runs["run_id"]), None)
    return FpcaReport(
        bands.to_records(),
        [try_build_figure(connection, "components", band=band) for band in bands["band"]],
        recent_runs.to_records(),
        None if run_id is None else _load_run(connection, run_id),
    )


def build_spectral_figures(connection: Connection) -> list[Figure | str]:
    """Relate scores to spectra. Each figure builds its sample from the whole survey."""
    if reason := explain_missing_basis(connection):
        return [reason]
    return [
        *(try_build_figure(connection, name) for name in ("correlations", "mean-curves")),
        *(try_build_figure(connection, "classes", scheme=scheme) for scheme in ClassScheme),
    ]


def _load_run(connection: Connection, run_id: int) -> DistanceModelReport:
    models = list_distance_models(connection, run_id)
    statement = text("SELECT created_at, basis, cuts FROM survey.fpca_run WHERE run_id = :id")
    created_at, basis, document = connection.execute(statement, {"id": run_id}).one()
    cuts = summarize_applied_cuts(deserialize_cuts(document))
    delta_figure = try_build_figure(connection, "delta", run=run_id)
    return DistanceModelReport(run_id, created_at, basis, cuts, models, delta_figure)
