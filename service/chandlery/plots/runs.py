"""Loading the tables behind each figure of a stored run."""

import numpy as np
from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.plots import run_distances, run_scores
from chandlery.plots.elements import group_rows, load_indicator_unit, require_rows
from chandlery.plots.figure import Axis, Figure
from chandlery.plots.run_distances import ModelResiduals
from chandlery.ranking.correlations import maps
from chandlery.ranking.forward import reports
from chandlery.ranking.runs import candidates
from chandlery.ranking.runs.lookup import (
    StoredRun,
    find_run,
    follow_model,
    load_frozen_sample,
    parse_run_row,
    resolve_family,
)
from chandlery.results.table import ResultTable
from chandlery_pipelines.ranking.cosmology import remove_peculiar_velocity
from chandlery_pipelines.ranking.models import SPECTRUM, SPECTRUM_MODEL, parse_model


def list_families(connection: Connection, run_id: int) -> ResultTable:
    return query_table(
        connection,
        """
        SELECT family, nested_wrms, nested_wrms_err, nested_delta, nested_delta_err, winner,
               wrms, wrms_err, candidates, p_value, is_standard
        FROM survey.run_family WHERE run_id = :id ORDER BY place
        """,
        id=run_id,
    )


def select_family(connection: Connection, run_id: int, family: str | None) -> str:
    """Return ``family`` if it is given, or else the family with the lowest nested WRMS."""
    families = list_families(connection, run_id).to_records()
    best = min(families, key=lambda f: (f["is_standard"], f["nested_wrms"] or f["wrms"] or np.inf))
    return resolve_family(connection, run_id, family) or best["family"]


def plot_selection(connection: Connection, run: int | None = None) -> Figure:
    stored_run = find_run(connection, run)
    families = list_families(connection, stored_run.run_id)
    return run_scores.build_selection_figure(families, stored_run.request.selection)


def plot_wrms_map(
    connection: Connection, run: int | None = None, family: str | None = None
) -> Figure:
    return run_scores.build_wrms_map(_load_ratios(connection, run, family))


def plot_pearson_map(
    connection: Connection, run: int | None = None, family: str | None = None
) -> Figure:
    return run_scores.build_pearson_map(_load_ratios(connection, run, family))


def _load_ratios(connection: Connection, run: int | None, family: str | None) -> ResultTable:
    run_id = find_run(connection, run).run_id
    return maps.load_ratio_map(connection, run_id, select_family(connection, run_id, family))


def plot_hubble_diagram(
    connection: Connection,
    run: int | None = None,
    family: str | None = None,
    model: str | None = None,
) -> Figure:
    stored_run = follow_model(connection, find_run(connection, run), model or family)
    residuals = _load_residuals(connection, stored_run, family, model)
    return run_distances.build_hubble_figure(residuals, stored_run.request.selection.settings)


def plot_residuals(
    connection: Connection,
    run: int | None = None,
    family: str | None = None,
    model: str | None = None,
) -> Figure:
    stored_run = follow_model(connection, find_run(connection, run), model or family)
    settings = stored_run.request.selection.settings
    return run_distances.build_residual_figure(
        _load_residuals(connection, stored_run, family, model),
        _load_residuals(connection, stored_run, settings.standard, None),
        settings,
    )


def _load_residuals(
    connection: Connection, run: StoredRun, family: str | None, model: str | None
) -> ModelResiduals:
    family = None if model else select_family(connection, run.run_id, family)
    table = require_rows(
        candidates.load_held_out_residuals(connection, run.run_id, family, model),
        "It has no score.",
    )
    z = table["z_cmb"]
    if run.request.selection.settings.correct_velocities:
        sample = load_frozen_sample(connection, run.run_id)
        corrected = remove_peculiar_velocity(sample.z_cmb, np.nan_to_num(sample.v_pec))
        z_by_name = dict(zip(sample.names.tolist(), corrected.tolist(), strict=True))
        z = [z_by_name[name] for name in table["name"]]
    return ModelResiduals(model or table["model"][0], table, z)


def plot_predictor(connection: Connection, model: str, run: int | None = None) -> Figure:
    stored_run = follow_model(connection, find_run(connection, run), model)
    candidate = candidates.compute_candidate_residuals(connection, stored_run.run_id, model)
    standard = candidates.load_held_out_residuals(
        connection, stored_run.run_id, stored_run.request.selection.settings.standard, None
    )
    terms = parse_model(model).terms
    x_axis = (
        Axis("Correction from the spectrum", "mag")
        if SPECTRUM in terms
        else Axis(terms[-1], load_indicator_unit(connection, terms[-1]))
    )
    return run_distances.build_predictor_figure(model, candidate, standard, x_axis)


def plot_spectrum_weights(
    connection: Connection, run: int | None = None, family: str | None = None
) -> Figure:
    run_id = follow_model(connection, find_run(connection, run), family or SPECTRUM_MODEL).run_id
    table = query_table(
        connection,
        """
        SELECT * FROM survey.spectrum_weight
        WHERE run_id = :id AND family = coalesce(:family, family) ORDER BY family, wavelength
        """,
        id=run_id,
        family=resolve_family(connection, run_id, family),
    )
    require_rows(table, f"Run {run_id} has no such model as {SPECTRUM_MODEL}.")
    return run_distances.build_weight_figure(next(iter(group_rows(table, "family").values())))


def plot_history(connection: Connection, run: int | None = None) -> Figure:
    stored_run = find_run(connection, run)
    selection = stored_run.request.selection
    statement = text("""
        SELECT earlier.* FROM survey.cv_run AS this
        JOIN survey.cv_run AS earlier USING (cuts, kind)
        WHERE this.run_id = :id AND earlier.run_id <= this.run_id
    """)
    # Parsed settings are compared, because older releases stored fewer of them.
    run_ids = [
        earlier.run_id
        for earlier in map(parse_run_row, connection.execute(statement, {"id": stored_run.run_id}))
        if earlier.request.selection.settings == selection.settings
    ]
    scores = query_table(
        connection,
        """
        SELECT family, run_id, n, wrms, wrms_err, nested_wrms, nested_wrms_err
        FROM survey.run_family JOIN survey.cv_run USING (run_id)
        WHERE run_id = ANY(:run_ids)
          AND family IN (SELECT family FROM survey.run_family WHERE run_id = :id)
        ORDER BY run_id DESC, place
        """,
        id=stored_run.run_id,
        run_ids=run_ids,
    )
    return run_scores.build_history_figure(scores, selection)


def plot_forward_record(connection: Connection, run: int | None = None) -> Figure:
    scores = reports.list_running_scores(connection, run)
    require_rows(scores, " ".join(["There is no forward record yet.", *scores.notes]))
    return run_scores.build_forward_figure(scores)
