"""Applying cuts: a sample's members, the count that each cut removed, and the reasons."""

import re
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, replace

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery.samples.conditions import bind_cuts
from chandlery.samples.cuts import Cuts
from chandlery_pipelines.errors import ChandleryError

SCREEN_SQL = "survey.screen(survey.cuts_from(CAST(:cuts AS jsonb)))"
"""For a FROM clause, with the result of `bind_cuts` as the parameter ``cuts``."""

_UNITS = {"t0": "d", "phase": "d", "mb": "mag", "mb_err": "mag"} | dict.fromkeys(
    ("v_pec", "v_pec_err"), "km/s"
)
_UNPRINTED_COLUMN = re.compile(r".*_(ids?|err|color_slope)|cov_.*|sn_type|t0|v_pec|host_log_mass")
_NOTE = re.compile(
    r"(\d+) of (\d+) supernovae are in the sample\.(?: Removed, in turn, by ([^.]+))?"
)


@dataclass(frozen=True, slots=True)
class ScreeningCounts:
    member_count: int
    total_count: int
    removed: Mapping[str, int]


@dataclass(frozen=True, slots=True)
class Screening:
    all_supernovae: ResultTable
    """Every supernova, with the first cut that it fails and the reason."""
    removed: Mapping[str, int]
    """The number of supernovae that each cut removed, in the order of the cuts."""

    @property
    def members(self) -> ResultTable:
        """The rows that pass, without the trailing columns cut_order, cut and reason."""
        table = self.all_supernovae
        rows = [row[:-3] for row in table.rows if row[-1] is None]
        members = replace(table, columns=table.columns[:-3], rows=rows)
        print_columns = [name for name in members.columns if not _UNPRINTED_COLUMN.fullmatch(name)]
        return members.select_for_print("The sample", print_columns)


def list_all_supernovae(conn: Connection) -> ResultTable:
    return query_table(conn, "SELECT * FROM survey.supernova ORDER BY name")


def screen_supernovae(conn: Connection, cuts: Cuts) -> Screening:
    statement = f"SELECT * FROM {SCREEN_SQL} ORDER BY name"
    table = query_table(conn, statement, cuts=bind_cuts(conn, cuts))
    counts = Counter(zip(table["cut_order"], table["cut"], strict=True))
    member_count = counts.pop((None, None), 0)
    removed = {cut: count for (_, cut), count in sorted(counts.items())}
    note = f"{member_count:,} of {len(table.rows):,} supernovae are in the sample."
    if removed:
        removed_counts = ", ".join(f"{cut}: {count:,}" for cut, count in removed.items())
        note += f" Removed, in turn, by {removed_counts}."
    return Screening(replace(table, units=_UNITS, notes=[note]), removed)


def parse_screening_note(note: str) -> ScreeningCounts:
    """Read the note of `screen_supernovae`, in which every release stores a run's counts."""
    if (match := _NOTE.match(re.sub(r"(?<=\d),(?=\d{3})", "", note))) is None:
        raise ChandleryError(f"The counts of the cuts cannot be read from {note[:80]!r}.")
    removals = re.findall(r"(.+?): (\d+)(?:, |$)", match[3] or "")
    return ScreeningCounts(int(match[1]), int(match[2]), {cut: int(n) for cut, n in removals})


def find_failed_cut(conn: Connection, cuts: Cuts, supernova_id: int) -> ResultTable:
    """Return one row with the first cut that the supernova fails, if any."""
    return query_table(
        conn,
        """
        SELECT name, cut IS NULL AS in_sample, cut, reason
        FROM survey.screen(survey.cuts_from(CAST(:cuts AS jsonb)), only_id => :supernova_id)
        """,
        cuts=bind_cuts(conn, cuts),
        supernova_id=supernova_id,
    )
