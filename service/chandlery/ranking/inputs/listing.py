"""The table of ``chandlery sample``, with any added columns and the changes that would grow it."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

from sqlalchemy import Connection

from chandlery.results.table import ResultTable
from chandlery.samples.cuts import ColumnValues, Cuts
from chandlery.samples.growth import rank_changes
from chandlery.samples.resolution import resolve_cuts
from chandlery.samples.screening import Screening, find_failed_cut, screen_supernovae
from chandlery.samples.user_columns import load_user_columns
from chandlery.supernovae.lookup import find_supernova


def resolve_model_cuts(
    conn: Connection, options: Mapping[str, Any], saved: str | None, models: str | Sequence[str]
) -> Cuts:
    """Resolve ``options``, with the defaults that ``rank`` and ``compare`` have for ``models``."""
    if not models:
        return resolve_cuts(conn, options, saved)
    # Imported lazily: a plain listing must start without the ranking code.
    from chandlery.ranking.request import RunType, build_request

    return build_request(conn, RunType.RANK, models, options, saved).cuts


def list_sample(
    conn: Connection,
    options: Mapping[str, Any],
    saved: str | None,
    models: str | Sequence[str],
    with_changes: bool = True,
) -> Screening:
    """Screen the survey. The note of ``with_changes`` takes several more screenings."""
    cuts = resolve_model_cuts(conn, options, saved, models)
    screening, columns = screen_supernovae(conn, cuts), load_user_columns(conn, cuts)
    table = screening.all_supernovae
    if models:
        from chandlery.ranking.inputs.export import load_model_columns

        columns = load_model_columns(conn, models, cuts) | columns
    notes = [*table.notes, *(rank_changes(conn, cuts).notes if with_changes else ())]
    return replace(screening, all_supernovae=replace(_add_columns(table, columns), notes=notes))


def list_changes(
    conn: Connection, options: Mapping[str, Any], saved: str | None, models: str | Sequence[str]
) -> ResultTable:
    return rank_changes(conn, resolve_model_cuts(conn, options, saved, models))


def explain_membership(
    conn: Connection,
    name: str,
    options: Mapping[str, Any],
    saved: str | None,
    models: str | Sequence[str],
) -> ResultTable:
    cuts = resolve_model_cuts(conn, options, saved, models)
    return find_failed_cut(conn, cuts, find_supernova(conn, name)[0])


def _add_columns(table: ResultTable, columns: ColumnValues) -> ResultTable:
    """Insert ``columns`` before cut_order, cut and reason. Only host_log_mass is replaced."""
    cells = {name: table[name] for name in table.columns}
    trailing = {name: cells.pop(name) for name in table.columns[-3:]}
    for column, values in columns.items():
        if column not in cells or column == "host_log_mass":
            cells[column] = [values.get(name) for name in cells["name"]]
    return replace(
        ResultTable.from_columns(cells | trailing, table.units), descriptions=table.descriptions
    )
