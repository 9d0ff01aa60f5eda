"""Pagination of query results."""

from dataclasses import dataclass, replace

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable

PAGE_SIZE = 50
ALL_PAGES = 0
"""The page number that selects every row."""


@dataclass(frozen=True, slots=True)
class Page:
    table: ResultTable
    number: int
    has_more: bool


def paginate_table(table: ResultTable, number: int) -> Page:
    """Select page ``number``, counted from 1, of a table that is already loaded."""
    if number == ALL_PAGES:
        return Page(table, 1, has_more=False)
    end = PAGE_SIZE * number
    return Page(
        replace(table, rows=table.rows[end - PAGE_SIZE : end]), number, len(table.rows) > end
    )


def query_page(connection: Connection, statement: str, number: int, **parameters: object) -> Page:
    """Fetch page ``number``, counted from 1. ``{page}`` in ``statement`` becomes LIMIT and OFFSET.

    One extra row is fetched to set ``has_more``, which is cheaper than counting all rows.
    """
    if number == ALL_PAGES:
        table = query_table(connection, statement.replace("{page}", ""), **parameters)
        return paginate_table(table, ALL_PAGES)
    limit = f"LIMIT {PAGE_SIZE + 1} OFFSET {PAGE_SIZE * (number - 1):d}"
    table = query_table(connection, statement.replace("{page}", limit), **parameters)
    return Page(replace(table, rows=table.rows[:PAGE_SIZE]), number, len(table.rows) > PAGE_SIZE)
