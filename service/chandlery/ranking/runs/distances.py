"""Distance moduli under a stored model, as a table for a cosmology fit."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from chandlery.ranking.inputs.loading import load_screened_sample
from chandlery.ranking.inputs.provenance import describe_provenance_change, load_provenance
from chandlery.ranking.inputs.requirements import InputRequirements
from chandlery.ranking.runs.candidates import Candidate, load_candidate, load_training_sample
from chandlery.ranking.runs.lookup import StoredRun, find_latest_ranking, find_run, follow_model
from chandlery.results.table import ResultTable
from chandlery.samples.resolution import resolve_cuts
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.trained_model import PredictedDistances, TrainedModel

OUTLIER_PULL = 3.0

_PREDICTED_COLUMNS = ("mu", "mu_err", "mu_z", "mu_z_err", "residual")
_CORRECTION_COLUMNS = ("correction", "correction_err")
_MAGNITUDE_COLUMNS = (*_PREDICTED_COLUMNS, *_CORRECTION_COLUMNS, "mu_held_out", "mb", "mb_err")
_PRINT_COLUMNS = ("name", "z_cmb", "mb", "x1", "c", "mu", "residual", "pull")
_UNITS = dict.fromkeys(_MAGNITUDE_COLUMNS, "mag") | {"ra": "deg", "dec": "deg"}


@dataclass(frozen=True, slots=True, eq=False)
class Distances:
    table: ResultTable
    covariance: Floats | None
    """Of the column ``mu``, in mag², if it was requested."""


def compute_distances(
    conn: Connection,
    run_id: int | None = None,
    model: str | None = None,
    cuts: Mapping[str, Any] | None = None,
    frozen: bool = False,
    with_covariance: bool = False,
) -> Distances:
    """Predict the current sample, with ``cuts`` overriding the run's; or its ``frozen`` inputs."""
    run = find_latest_ranking(conn) if run_id is None else find_run(conn, run_id)
    run = follow_model(conn, run, model)
    training_sample = load_training_sample(conn, run)
    candidate = load_candidate(conn, run, training_sample, model)
    if not frozen:
        sample, screening = _load_current_sample(conn, run, candidate.model, cuts or {})
    elif cuts:
        raise ChandleryError(f"The cut {min(cuts)} cannot be applied to a run's frozen inputs.")
    else:
        sample, screening = training_sample, run.screening

    distances = candidate.model.predict(sample)
    columns: dict[str, Any] = {"name": distances.names, "z_cmb": sample.z_cmb, "z_hd": distances.z}
    columns |= {name: getattr(distances, name) for name in _PREDICTED_COLUMNS}
    names_in_run = distances.names.tolist()
    if not frozen:
        current_columns, names_in_run = _load_current_columns(conn, run, names_in_run)
        columns |= current_columns
    columns |= _build_held_out_columns(candidate, training_sample, distances, names_in_run)
    columns |= _build_salt_columns(sample)
    if candidate.model.spectrum:
        columns |= {name: getattr(distances, name) for name in _CORRECTION_COLUMNS}

    has_distance, covariance = np.isfinite(distances.mu), None
    if with_covariance:
        covariance = candidate.model.predict_covariance(sample, training_sample)
        covariance = covariance[np.ix_(has_distance, has_distance)]
    notes = [screening, *_describe_distances(run, candidate, columns)]
    columns = {name: np.asarray(column)[has_distance] for name, column in columns.items()}
    units = {name: unit for name, unit in _UNITS.items() if name in columns}
    table = ResultTable.from_columns(columns, units, notes)
    return Distances(table.select_for_print("Distance moduli", _PRINT_COLUMNS), covariance)


def _load_current_sample(
    conn: Connection, run: StoredRun, model: TrainedModel, cut_options: Mapping[str, Any]
) -> tuple[Sample, str]:
    requirements = InputRequirements.from_models([model.name])
    if change := describe_provenance_change(run.provenance, load_provenance(conn, requirements)):
        raise ChandleryError(
            f"The survey's {change} has changed since run {run.run_id}, whose coefficients are not "
            "valid for the current data. Rank again, or use the run's inputs with --frozen."
        )
    cuts = resolve_cuts(conn, cut_options, base=run.request.cuts)
    if requirements.whole_spectrum and cuts.window > run.request.cuts.window:
        raise ChandleryError(
            f"{model.name} is valid only for a window of up to {run.request.cuts.window:g} d; "
            f"got {cuts.window:g} d."
        )
    is_spectral = requirements.single_age or requirements.whole_spectrum
    if is_spectral and cuts.age != run.request.cuts.age:
        raise ChandleryError(
            f"{model.name} is valid only at age {run.request.cuts.age:+g} d; got {cuts.age:+g} d."
        )
    return load_screened_sample(conn, cuts, requirements)


def _load_current_columns(
    conn: Connection, run: StoredRun, names: list[str]
) -> tuple[dict[str, Any], list[str | None]]:
    """Also return the name that each supernova had in the run, or None if it was not in it."""
    rows = conn.execute(
        text("""
            SELECT sn.z_helio, ra, dec, instrument, name_in_run, name_in_run IS NOT NULL AS in_run
            FROM unnest(CAST(:names AS text[])) WITH ORDINALITY AS requested (name, ordinal)
            JOIN survey.supernova AS sn USING (name)
            JOIN survey.salt_fit AS fit USING (supernova_id)
            LEFT JOIN (SELECT supernova_id, min(name) AS name_in_run FROM survey.run_member
                       WHERE run_id = :id GROUP BY supernova_id) AS member USING (supernova_id)
            WHERE fit.preferred ORDER BY ordinal
        """),
        {"id": run.run_id, "names": names},
    ).all()
    column_names = ("z_helio", "in_run", "ra", "dec", "instrument")
    columns = {name: [getattr(row, name) for row in rows] for name in column_names}
    return columns, [row.name_in_run for row in rows]


def _build_held_out_columns(
    candidate: Candidate,
    training_sample: Sample,
    distances: PredictedDistances,
    names_in_run: list[str | None],
) -> dict[str, Any]:
    """Shift μ by what holding the supernova out did in the run, so that a refit carries over."""
    shifts = candidate.held_out_residuals - candidate.model.predict(training_sample).residual
    shift_by_name = dict(zip(training_sample.names.tolist(), shifts, strict=True))
    mu = distances.mu + [shift_by_name.get(name, 0.0) for name in names_in_run]
    residual = np.where(np.isfinite(mu), mu - distances.mu_z, distances.residual)
    pull = residual / np.hypot(distances.mu_err, distances.mu_z_err)
    return {"mu_held_out": mu, "pull": pull, "outlier": np.abs(pull) > OUTLIER_PULL}


def _build_salt_columns(sample: Sample) -> dict[str, Floats]:
    errors = np.sqrt(sample.covariance.diagonal(axis1=1, axis2=2))
    columns: dict[str, Floats] = {}
    for index, name in enumerate(("mb", "x1", "c")):
        columns |= {name: getattr(sample, name), f"{name}_err": errors[:, index]}
    return columns


def _describe_distances(
    run: StoredRun, candidate: Candidate, columns: Mapping[str, Any]
) -> list[str]:
    notes = [f"Run {run.run_id} gives {_format_equation(candidate.model)}."]
    if candidate.searched_family:
        notes.append(
            f"That σ_int is from the nested score of {candidate.searched_family}: the fitted "
            f"{candidate.model.sigma_int:.3f} does not allow for the search."
        )
    if missing_names := ", ".join(columns["name"][np.isnan(columns["mu"])]):
        notes.append(f"No distance, for lack of a predictor: {missing_names}.")
    outliers = zip(*(columns[name][columns["outlier"]] for name in ("name", "pull")), strict=True)
    if labels := ", ".join(f"{name} ({pull:+.1f}σ)" for name, pull in outliers):
        notes.append(f"Flagged as outliers, and not removed: {labels}.")
    return notes


def _format_equation(model: TrainedModel) -> str:
    terms = [(-model.absolute_magnitude, "")]
    terms += [
        (-factor if name == "c" else factor, f" {name}")
        for name, factor in zip(model.terms, model.coefficients, strict=True)
    ]
    right_side = " ".join(
        f"{'-' if factor < 0 else '+'} {abs(factor):.5g}{name}" for factor, name in terms
    )
    right_side += " + correction" if model.spectrum else ""
    return f"mu = mB {right_side}, with σ_int = {model.predictive_sigma_int:.3f}"
