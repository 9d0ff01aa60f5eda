"""The paginated list of problems."""

from dataclasses import dataclass

from sqlalchemy import Connection

from chandlery.db.paging import Page, query_page
from chandlery.db.query import query_table


@dataclass(frozen=True, slots=True)
class ProblemListing:
    counts_by_state: dict[str, int]
    page: Page


def load_problem_listing(connection: Connection, state: str, page_number: int) -> ProblemListing:
    """List the problems in ``state``, or all if it is empty."""
    counts = query_table(
        connection, "SELECT state, count(*) FROM survey.problem GROUP BY 1 ORDER BY 1"
    )
    statement = """
        SELECT name, subject, stage, state, reason FROM survey.problem
        WHERE :state IN ('', state)
        ORDER BY state IN ('waiting', 'impossible'), state, stage, subject, reason {page}
    """
    return ProblemListing(
        dict(zip(counts["state"], counts["count"], strict=True)),
        query_page(connection, statement, page_number, state=state),
    )
