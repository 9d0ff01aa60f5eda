"""Finding the run that a new one would only repeat."""

from typing import Any

from sqlalchemy import Connection, select

from chandlery.ranking.runs.lookup import load_frozen_sample
from chandlery.ranking.runs.serialization import serialize_request
from chandlery.ranking.runs.storage import FrozenRequest
from chandlery.ranking.tables import RunRow
from chandlery_pipelines.ranking.storage.sample_format import serialize_sample


def find_identical_run(conn: Connection, frozen: FrozenRequest) -> Any:
    """Return ``run_id`` and ``error`` of the latest run of this request, if it has these inputs.

    A cancelled run does not count. Arrays are compared, not digests: ZIP headers vary between
    Python versions.
    """
    columns = serialize_request(frozen.request)
    statement = select(RunRow.run_id, RunRow.error, RunRow.companion_id).filter_by(
        **{name: columns[name] for name in ("kind", "sample", "models", "settings", "cuts")},
        cancelled_by=None,
    )
    if (run := conn.execute(statement.order_by(RunRow.run_id.desc()).limit(1)).first()) is None:
        return None
    run_ids = filter(None, (run.run_id, run.companion_id))
    stored_samples = [serialize_sample(load_frozen_sample(conn, run_id)) for run_id in run_ids]
    return run if stored_samples == [part.serialized_sample for part in frozen.parts] else None
