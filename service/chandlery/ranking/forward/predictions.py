"""Updating forward records: each run's frozen winners predict its sample's new members."""

import hashlib
import math
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import chain
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, text
from sqlalchemy.dialects.postgresql import insert

from chandlery.db import bulk
from chandlery.db.engine import open_snapshot
from chandlery.ranking.forward.arrivals import list_new_members, sort_by_arrival
from chandlery.ranking.inputs.loading import load_sample
from chandlery.ranking.inputs.provenance import describe_provenance_change, load_provenance
from chandlery.ranking.inputs.requirements import InputRequirements
from chandlery.ranking.runs.candidates import load_training_sample
from chandlery.ranking.runs.lookup import StoredRun, parse_run_row
from chandlery.ranking.tables import ForwardRow, PredictionRow
from chandlery.samples.serialization import dump_cuts
from chandlery.samples.snapshots import is_survey_current
from chandlery.work import queue, task_types
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.sample import Sample
from chandlery_pipelines.ranking.storage.model_format import deserialize_trained_model
from chandlery_pipelines.ranking.storage.sample_format import serialize_sample
from chandlery_pipelines.ranking.trained_model import TrainedModel

_PREDICTED_COLUMNS = ("mu", "mu_err", "residual", "noise")
_ARRAY_COLUMNS = ("names", "z_cmb", *_PREDICTED_COLUMNS)


@dataclass(frozen=True, slots=True)
class _ForwardRecord:
    run: StoredRun
    winners: dict[int, TrainedModel]
    """By the position of the family in the run."""
    digest: str | None
    """Of the inputs of the stored predictions. None after the update of a single supernova."""
    is_halted: bool


def update_forward_records(conn: Connection, target_ids: Sequence[int]) -> None:
    """Update every run's record for one changed supernova, or for all with the target 0.

    Runs with equal cuts and requirements share one loaded sample.
    """
    changed_id = target_ids[0] if len(target_ids) == 1 else 0
    # An update builds on the stored predictions, so two must not overlap.
    conn.execute(text("SELECT pg_advisory_xact_lock(hashtext('chandlery forward records'))"))
    # Each statement of the worker's own transaction would see the survey at another moment.
    with open_snapshot(conn.engine) as snapshot:
        if not is_survey_current(snapshot):
            queue.enqueue_tasks(conn, task_types.FORWARD_RECORD, target_ids)
            return
        groups = defaultdict(list)
        for record in _load_records(snapshot):
            request = record.run.request
            groups[dump_cuts(request.cuts), request.selection.requirements].append(record)
        for (_, requirements), records in groups.items():
            _update_group(conn, snapshot, records, requirements, changed_id)


def _load_records(conn: Connection) -> Iterator[_ForwardRecord]:
    rows = conn.execute(
        text("""
            SELECT *, (SELECT jsonb_object_agg(place, trained) FROM store.run_family AS family
                       WHERE family.run_id = run.run_id AND trained IS NOT NULL) AS winners
            FROM survey.cv_run AS run LEFT JOIN store.forward USING (run_id)
        """)
    )
    for row in rows:
        winners = {
            int(position): deserialize_trained_model(document)
            for position, document in row.winners.items()
        }
        yield _ForwardRecord(parse_run_row(row), winners, row.digest, row.halted is not None)


def _update_group(
    conn: Connection,
    snapshot: Connection,
    records: list[_ForwardRecord],
    requirements: InputRequirements,
    changed_id: int,
) -> None:
    provenance, cuts = load_provenance(snapshot, requirements), records[0].run.request.cuts
    active_records = []
    for record in records:
        if change := describe_provenance_change(record.run.provenance, provenance):
            reason = f"The survey's {change} is no longer that of this run."
            _store_state(conn, record, halt_reason=reason)
        else:
            active_records.append(record)
    if not active_records:
        return
    # A user's SQL can make one supernova depend on others, and a halted record missed updates.
    if cuts.where or cuts.query or any(record.is_halted for record in active_records):
        changed_id = 0
    try:
        runs = [record.run for record in active_records]
        new_members = list_new_members(snapshot, runs, changed_id)
        members_by_id = {member.supernova_id: member for member in chain(*new_members)}
        sample = load_sample(snapshot, list(members_by_id.values()), cuts, requirements)
    except ChandleryError as error:
        for record in active_records:
            _store_state(conn, record, halt_reason=str(error))
        return
    digest = None if changed_id else hashlib.sha256(serialize_sample(sample)).hexdigest()
    for record, members in zip(active_records, new_members, strict=True):
        if changed_id or record.digest != digest:
            is_new = np.isin(sample.names, [member.name for member in members])
            try:
                _replace_predictions(
                    conn, snapshot, record, sample.sort_by_name(is_new), changed_id
                )
            except ChandleryError as error:
                _store_state(conn, record, halt_reason=str(error))
            else:
                _store_state(conn, record, digest=digest)


def _replace_predictions(
    conn: Connection, snapshot: Connection, record: _ForwardRecord, sample: Sample, changed_id: int
) -> None:
    """Predict ``sample``. With a ``changed_id``, keep the predictions of the other supernovae."""
    run_id = record.run.run_id
    parts_by_position = defaultdict(list)
    statement = "SELECT * FROM store.prediction WHERE run_id = :id"
    stored_rows = bulk.fetch_rows(snapshot, statement, id=run_id) if changed_id else []
    for row in stored_rows:
        parts_by_position[row.place].append(row._asdict())
    for position, model in (_calibrate_winners(conn, record) if len(sample) else {}).items():
        parts_by_position[position].append(_predict_distances(model, sample))
    stored_names = stored_rows[0].names if stored_rows else []
    order = sort_by_arrival(snapshot, stored_names, sample.names.tolist(), changed_id)
    rows = []
    for position, parts in parts_by_position.items() if order else ():
        arrays = {name: np.concat([part[name] for part in parts])[order] for name in _ARRAY_COLUMNS}
        rows.append(
            {"run_id": run_id, "place": position, **arrays, "names": arrays["names"].tolist()}
        )
    conn.execute(delete(PredictionRow).where(PredictionRow.run_id == run_id))
    bulk.insert_records(conn, PredictionRow, rows)


def _calibrate_winners(conn: Connection, record: _ForwardRecord) -> dict[int, TrainedModel]:
    """Set the nested scatter of each searched winner that was stored without it: NaN if unknown."""
    statement = text("""
        SELECT place, nested_wrms FROM survey.run_family
        WHERE run_id = :id AND candidates > 1 AND winner IS NOT NULL AND nested_sigma_int IS NULL
    """)
    winners, run = dict(record.winners), record.run
    for position, nested_wrms in conn.execute(statement, {"id": run.run_id}).all():
        winners[position] = (
            replace(winners[position], nested_sigma_int=math.nan)
            if nested_wrms is None
            else winners[position].match_nested_scatter(
                load_training_sample(conn, run), nested_wrms
            )
        )
    return winners


def _predict_distances(model: TrainedModel, sample: Sample) -> dict[str, Any]:
    """Return the array columns of ``store.prediction``, in the order of the sorted ``sample``."""
    distances = model.predict(sample)
    columns = {name: getattr(distances, name) for name in _PREDICTED_COLUMNS}
    return {"names": sample.names, "z_cmb": sample.z_cmb, **columns}


def _store_state(
    conn: Connection,
    record: _ForwardRecord,
    digest: str | None = None,
    halt_reason: str | None = None,
) -> None:
    state = {"digest": digest, "halted": halt_reason}
    statement = insert(ForwardRow).values(run_id=record.run.run_id, **state)
    conn.execute(statement.on_conflict_do_update(index_elements=["run_id"], set_=state))
