"""A summary of the survey: its status, verdict, targets and latest files."""

from dataclasses import dataclass

from sqlalchemy import Connection

from chandlery.access.errors import QueryError
from chandlery.backend import Backend
from chandlery.ingest.stored_file import list_recent_files
from chandlery.operations.status import Status, load_status
from chandlery.ranking.runs.outcomes import RunOutcome, find_latest_outcome
from chandlery.results.table import ResultTable
from chandlery.targets.listing import list_targets

_RECENT_FILE_COUNT = 8


@dataclass(frozen=True, slots=True)
class Overview:
    status: Status
    outcome: RunOutcome | None
    targets: ResultTable | str
    """An error message if the SQL condition of a saved sample fails."""
    recent_files: ResultTable


def load_overview(backend: Backend) -> Overview:
    status = load_status(backend)
    with backend.open_snapshot() as connection:
        return Overview(
            status,
            find_latest_outcome(connection),
            _try_list_targets(connection),
            list_recent_files(connection, _RECENT_FILE_COUNT),
        )


def _try_list_targets(connection: Connection) -> ResultTable | str:
    try:
        return list_targets(connection)
    except QueryError as error:
        return f"A saved sample cannot be built. {error}"
