"""Reading of a table without its few unreadable rows."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from chandlery_pipelines.errors import BadFile, BadRow
from chandlery_pipelines.options import ReadOptions
from chandlery_pipelines.readers.tabular.table import Table
from chandlery_pipelines.records import Reading

_DEFAULT_MAX_BAD_ROWS = 10
_ROWS_PER_BAD_ROW = 20
_MAX_QUOTED_ERRORS = 3


def read_without_bad_rows(
    table: Table, read_rows: Callable[[Table], Reading], options: ReadOptions
) -> Reading:
    """Call ``read_rows``, and repeat it without each row that raises ``BadRow``.

    Many bad rows indicate a misunderstood table, so by default only 1 in 20 is left out: at least
    one, and at most ten.
    """
    errors = list(table.bad_rows)
    max_count = options.max_bad_rows
    if max_count is None:
        row_count = len(table) + len(errors)
        max_count = min(max(row_count // _ROWS_PER_BAD_ROW, 1), _DEFAULT_MAX_BAD_ROWS)
    while len(table) and len(errors) <= max_count:
        try:
            reading = read_rows(table)
        except BadRow as error:
            is_kept = np.asarray(table.lines) != error.line
            if options.max_bad_rows is None:
                _refuse_text_row(table.select_rows(~is_kept), error)
            errors.append(error)
            table = table.select_rows(is_kept)
        else:
            return replace(reading, notes=(*reading.notes, *_describe_bad_rows(errors)))
    first_error = min(errors, key=lambda error: error.line)
    if first_error.option or not len(table):
        raise first_error
    raise BadFile(
        f"{first_error}. At least {len(errors)} rows cannot be read: "
        "correct them, or pass --max-bad-rows to leave them out",
        option="max_bad_rows",
    )


def _refuse_text_row(row: Table, error: BadRow) -> None:
    """Refuse a row without numbers: it may give the units, band or name of the rows below it."""
    if not len(row):
        raise error
    if not any(map(row.has_numbers, range(len(row.names)))):
        raise BadFile(
            f"{error}. The row has no numbers, and may describe those below it: "
            "if it does not, pass --max-bad-rows to leave it out",
            option="max_bad_rows",
        )


def _describe_bad_rows(errors: list[BadRow]) -> tuple[str, ...]:
    quoted_errors = sorted(errors, key=lambda error: error.line)[:_MAX_QUOTED_ERRORS]
    note = f"rows left out as unreadable: {len(errors)} ({'; '.join(map(str, quoted_errors))})"
    return (note,) if errors else ()
