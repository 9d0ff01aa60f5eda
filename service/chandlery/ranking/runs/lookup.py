"""Finding and listing stored runs."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.ranking.inputs.provenance import Provenance
from chandlery.ranking.request import RunRequest
from chandlery.ranking.runs.serialization import deserialize_request
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import parse_model

if TYPE_CHECKING:
    from chandlery_pipelines.ranking.sample import Sample


@dataclass(frozen=True, slots=True)
class StoredRun:
    run_id: int
    request: RunRequest
    provenance: Provenance
    version: str
    """The release of Chandlery that created the run."""
    screening: str
    n: int
    left_out: Sequence[str]
    verdict: str | None
    """On this run's own families."""
    joint_verdict: str | None
    """On the families of a main run and its companion. Without a companion it is ``verdict``."""
    sigma: float | None
    companion_id: int | None
    """The run of the predictor ``spectrum`` that was ranked with this one."""
    companion_of: int | None

    @property
    def run_ids(self) -> list[int]:
        """This run, then its companion if it has one."""
        return [self.run_id, self.companion_id] if self.companion_id else [self.run_id]

    @property
    def partner_id(self) -> int | None:
        """The companion of a main run, or the main run of a companion."""
        return self.companion_id or self.companion_of


def find_run(conn: Connection, run_id: int | None = None) -> StoredRun:
    """Load the finished run ``run_id``, or the latest finished run if that is None."""
    row = conn.execute(
        text("""
            SELECT * FROM survey.cv_run WHERE run_id = coalesce(CAST(:id AS numeric), run_id)
            ORDER BY run_id DESC LIMIT 1
        """),
        {"id": run_id},
    ).first()
    if row is None:
        raise ChandleryError(_describe_missing_run(conn, run_id))
    return parse_run_row(row)


def find_latest_ranking(conn: Connection) -> StoredRun:
    """Load the latest run of ``rank``, or of ``compare`` if there is none.

    Of a scan over ages, it is the run with the best verdict.
    """
    query = text("""
        SELECT run_id FROM survey.cv_run
        ORDER BY kind = 'rank' DESC, coalesce(scan_id, run_id) DESC, sigma DESC NULLS LAST LIMIT 1
    """)
    return find_run(conn, conn.scalar(query))


def follow_model(conn: Connection, run: StoredRun, model: str | None) -> StoredRun:
    """Return the companion of ``run`` if ``model`` has the term ``spectrum``, or else ``run``."""
    if run.companion_id and model and parse_model(model).has_spectrum_term:
        return find_run(conn, run.companion_id)
    return run


def parse_run_row(row: Any) -> StoredRun:
    """Convert a row of ``survey.cv_run``."""
    return StoredRun(
        run_id=row.run_id,
        request=deserialize_request(row),
        provenance=row.provenance,
        version=row.version,
        screening=row.screening,
        n=row.n,
        left_out=row.left_out,
        verdict=row.verdict,
        joint_verdict=row.joint_verdict,
        sigma=row.sigma,
        companion_id=row.companion_id,
        companion_of=row.companion_of,
    )


def _describe_missing_run(conn: Connection, run_id: int | None) -> str:
    if run_id is None:
        return "There is no finished run yet. Make one with `chandlery rank`."
    not_found = f"There is no run {run_id}. See `chandlery runs list`."
    return _describe_pending_runs(conn).get(run_id, not_found)


def _describe_pending_runs(conn: Connection) -> dict[int, str]:
    def describe_state(row: Any) -> str:
        if row.cancelled_by:
            return f"was cancelled by {row.cancelled_by}."
        if row.error:
            return f"failed: {row.error}"
        if row.companion_of:
            return f"is computed with run {row.companion_of}."
        return f"is with the workers: {row.pieces_done} of {row.pieces} chunks done."

    return {
        row.run_id: f"Run {row.run_id} {describe_state(row)}"
        for row in conn.execute(text("SELECT * FROM survey.pending_run ORDER BY run_id"))
    }


def load_frozen_sample(conn: Connection, run_id: int) -> Sample:
    # Imported lazily, so that listing and showing runs does not load the array code.
    from chandlery.db.bulk import fetch_rows
    from chandlery_pipelines.ranking.storage.sample_format import deserialize_sample

    (row,) = fetch_rows(conn, "SELECT inputs FROM survey.run_input WHERE run_id = :id", id=run_id)
    return deserialize_sample(row.inputs)


def list_runs(conn: Connection, sample: str | None = None) -> ResultTable:
    """List the finished runs, with a note for each pending or failed run."""
    table = query_table(
        conn,
        """
        SELECT run_id, kind, created_at, sample, scheduled, age, n, gain, sigma,
               array_to_string(models, ', ') AS models, outcome, best_family
        FROM survey.cv_run WHERE CAST(:sample AS text) IS NULL OR sample = :sample ORDER BY run_id
        """,
        sample=sample,
    )
    return replace(table, notes=list(_describe_pending_runs(conn).values()))


def resolve_family(conn: Connection, run_id: int, family: str | None) -> str | None:
    """Remove whitespace from ``family``, and check that the run has it."""
    statement = text("SELECT family FROM survey.run_family WHERE run_id = :id ORDER BY place")
    families = conn.scalars(statement, {"id": run_id}).all()
    if family is None or (family := "".join(family.split())) in families:
        return family
    raise ChandleryError(f"Run {run_id} has no family {family}. It has {', '.join(families)}.")


def load_winner_residuals(
    conn: Connection, run_id: int | None = None, family: str | None = None
) -> ResultTable:
    """Load each supernova's held-out residual under each winner and the standard model."""
    run_id = follow_model(conn, find_run(conn, run_id), family).run_id
    table = query_table(
        conn,
        """
        SELECT family, model, name, z_cmb, mu, mu_z, residual, residual_err, residual_spread,
               nested_residual
        FROM survey.run_residual
        WHERE run_id = :id AND family = coalesce(:family, family) ORDER BY place, name
        """,
        id=run_id,
        family=resolve_family(conn, run_id, family),
    )
    print_columns = ("model", "name", "z_cmb", "mu", "residual", "nested_residual")
    return table.select_for_print("Held-out Hubble residuals", print_columns)
