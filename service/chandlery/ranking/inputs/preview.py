"""The result of trial cuts, for the sample builder."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from chandlery.access.roles import User
from chandlery.ranking.inputs.listing import explain_membership, list_sample
from chandlery.results.table import ResultTable
from chandlery.samples.conditions import set_query_user
from chandlery.samples.cuts import Cuts
from chandlery.samples.resolution import resolve_cuts
from chandlery.samples.screening import Screening
from chandlery_pipelines.errors import ChandleryError

_REMOVED_COLUMNS = ("name", "cut", "reason", "sn_type", "z_cmb")


@dataclass(frozen=True, slots=True)
class SamplePreview:
    cuts: Cuts
    screening: Screening
    membership: Mapping[str, Any] | str | None
    """The row of ``sample --why`` or its error message, if a supernova was named."""

    def tabulate_removals(self) -> ResultTable:
        """Count the supernovae that each cut removes and leaves, in the order of the cuts."""
        rows, remaining_count = [], len(self.screening.all_supernovae.rows)
        for cut, removed_count in self.screening.removed.items():
            remaining_count -= removed_count
            rows.append((cut, removed_count, remaining_count))
        return ResultTable(("cut", "removed", "remaining"), rows)

    def list_removed(self, cut: str | None) -> ResultTable:
        """List the supernovae that ``cut`` removes, or any cut if it is None, with the reasons."""
        rows = [
            [record[column] for column in _REMOVED_COLUMNS]
            for record in self.screening.all_supernovae.to_records()
            if record["cut"] and cut in (None, record["cut"])
        ]
        return ResultTable(_REMOVED_COLUMNS, rows)


def preview_sample(
    conn: Connection,
    user: User,
    options: Mapping[str, Any],
    saved: str | None,
    name: str,
    with_changes: bool,
) -> SamplePreview:
    """Apply ``options`` to the cuts of ``saved`` or the defaults, and explain ``name``."""
    set_query_user(conn, user)
    screening = list_sample(conn, options, saved, (), with_changes)
    membership: Mapping[str, Any] | str | None = None
    if name:
        try:
            (membership,) = explain_membership(conn, name, options, saved, ()).to_records()
        except ChandleryError as error:
            membership = str(error)
    return SamplePreview(resolve_cuts(conn, options, saved), screening, membership)
