"""Training and cross-validating any single model on a run's frozen inputs."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from chandlery.ranking.runs.lookup import (
    StoredRun,
    find_run,
    follow_model,
    load_frozen_sample,
    load_winner_residuals,
)
from chandlery.results.table import ResultTable
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import SPECTRUM, parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample
from chandlery_pipelines.ranking.results import Winner
from chandlery_pipelines.ranking.run import cross_validate_model, rank
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.storage.model_format import deserialize_trained_model
from chandlery_pipelines.ranking.trained_model import TrainedModel

_UNITS = dict.fromkeys(("mu", "mu_z", "residual", "residual_err", "residual_spread"), "mag")


@dataclass(frozen=True, slots=True, eq=False)
class Candidate:
    model: TrainedModel
    held_out_residuals: Floats
    """For each supernova of the training sample. Nested, for the winner of a search."""
    searched_family: str | None


def load_training_sample(conn: Connection, run: StoredRun) -> Sample:
    """Load the frozen inputs, without the supernovae that the run left out."""
    sample = load_frozen_sample(conn, run.run_id)
    return sample.sort_by_name(~np.isin(sample.names, run.left_out))


def load_candidate(
    conn: Connection, run: StoredRun, sample: Sample, model: str | None
) -> Candidate:
    """Load a family's winner, or train ``model`` on ``sample``. None means the standard model.

    Any candidate of a family that the run searched gets the family's nested scatter.
    """
    name = parse_model(model or run.request.selection.settings.standard).name
    row = conn.execute(
        text("""
            SELECT family, trained FROM survey.run_family
            WHERE run_id = :id AND :name IN (family, winner) AND trained IS NOT NULL
            ORDER BY candidates DESC LIMIT 1
        """),
        {"id": run.run_id, "name": name},
    ).first()
    if row:
        trained = deserialize_trained_model(row.trained)
        residuals = _load_residuals(conn, run, row.family, "residual")
    else:
        winner = _cross_validate_candidate(sample, run, name)
        trained, residuals = winner.model, winner.residuals
    if (search := _find_search(conn, run, trained.name)) is None:
        return Candidate(trained, residuals, searched_family=None)
    if search.nested_wrms is None:
        nested_wrms, nested_residuals = _compute_nested_score(sample, run, search.family)
    else:
        nested_wrms = search.nested_wrms
        nested_residuals = _load_residuals(conn, run, search.family, "nested_residual")
    if search.winner == trained.name:
        residuals = nested_residuals
    return Candidate(trained.match_nested_scatter(sample, nested_wrms), residuals, search.family)


def _find_search(conn: Connection, run: StoredRun, model: str) -> Any:
    """Return the row of ``survey.run_family`` whose scan had ``model`` as a candidate, or None."""
    statement = text("""
        SELECT family, winner, nested_wrms FROM survey.run_family
        WHERE run_id = :id AND candidates > 1
          AND family IN (SELECT family FROM survey.ranking WHERE run_id = :id AND model = :model)
        ORDER BY place
    """)
    return conn.execute(statement, {"id": run.run_id, "model": model}).first()


def _load_residuals(conn: Connection, run: StoredRun, family: str, column: str) -> Floats:
    """Load ``column`` of ``survey.run_residual``, in the order of the training sample."""
    statement = text(f"""
        SELECT {column} FROM survey.run_member AS member
        LEFT JOIN survey.run_residual AS scored
          ON (scored.run_id, scored.name, family) = (member.run_id, member.name, :family)
        WHERE member.run_id = :id ORDER BY member.name COLLATE "C"
    """)
    return np.array(conn.scalars(statement, {"id": run.run_id, "family": family}).all(), float)


def _compute_nested_score(sample: Sample, run: StoredRun, family: str) -> tuple[float, Floats]:
    """Return the nested WRMS and residuals of a ``family`` that the run scanned without them."""
    settings = replace(run.request.selection.settings, nested=True, permutations=0)
    if (nested := rank(sample, [family], settings).rankings[0].nested) is None:
        raise ChandleryError(
            f"{family} has no nested score in run {run.run_id}, so the scatter of its distances "
            "is unknown."
        )
    return nested.wrms, nested.residuals


def load_held_out_residuals(
    conn: Connection, run_id: int | None, family: str | None, model: str | None
) -> ResultTable:
    """Return the residuals under ``model``, the winner of ``family``, or else every winner."""
    if family and model:
        raise ChandleryError("Give either a family or a model.")
    if model:
        return compute_candidate_residuals(conn, run_id, model)
    return load_winner_residuals(conn, run_id, family)


def compute_candidate_residuals(conn: Connection, run_id: int | None, model: str) -> ResultTable:
    """Compute each supernova's held-out residual, and its value of the model's last predictor."""
    run = follow_model(conn, find_run(conn, run_id), model)
    sample = load_training_sample(conn, run)
    candidate = _cross_validate_candidate(sample, run, model)
    prepared = PreparedSample(sample, candidate.model.settings, candidate.model.drift)
    if term := candidate.model.spectrum:
        predictor_name, (predictor, _) = SPECTRUM, term.compute_corrections(sample)
    else:
        last_term = prepared.build_terms(parse_model(model).terms)[-1]
        predictor_name, predictor = last_term.name, last_term.measured[:, 0]
    columns = {
        "name": sample.names,
        "z_cmb": sample.z_cmb,
        "predictor": predictor,
        "mu": prepared.mu_z + candidate.residuals,
        "mu_z": prepared.mu_z,
        "residual": candidate.residuals,
        "residual_err": np.sqrt(prepared.noise),
        "residual_spread": candidate.residual_spread,
    }
    is_scored = np.isfinite(candidate.residuals)
    note = (
        f"{candidate.model.name} on the inputs of run {run.run_id}; "
        f"the predictor is {predictor_name}."
    )
    scored_columns = {name: column[is_scored] for name, column in columns.items()}
    return ResultTable.from_columns(scored_columns, _UNITS, [note])


def _cross_validate_candidate(sample: Sample, run: StoredRun, model: str) -> Winner:
    if parse_model(model).is_family:
        raise ChandleryError(
            f"{model} is a family, not one model with a score in run {run.run_id}."
        )
    return cross_validate_model(sample, model, run.request.selection.settings, require_all=True)
