"""The tables that a supernova's page shows."""

from dataclasses import dataclass
from typing import Any

from sqlalchemy import Connection

from chandlery.access.errors import QueryError
from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery.samples.cuts import DEFAULT_CUTS
from chandlery.samples.saved import load_saved_samples
from chandlery.samples.screening import find_failed_cut
from chandlery.supernovae.lookup import find_supernova

_QUERIES = {
    "aliases": """
        SELECT alias FROM survey.alias WHERE supernova_id = :id AND alias <> name ORDER BY 1
    """,
    "classes": "SELECT * FROM survey.spectral_class WHERE supernova_id = :id",
    "salt_fits": """
        SELECT * FROM survey.salt_fit WHERE supernova_id = :id ORDER BY preferred DESC, instrument
    """,
    "fpca_fits": """
        SELECT * FROM survey.fpca_fit WHERE supernova_id = :id
        ORDER BY preferred DESC, instrument, dataset, strpos('BVRI', band)
    """,
    "claims": """
        SELECT min(source) AS source, count(*) AS files, z_helio, z_cmb, z_err, mw_ebv, sn_type
        FROM survey.claim WHERE supernova_id = :id GROUP BY 3, 4, 5, 6, 7 ORDER BY 1
    """,
    "problems": """
        SELECT min(subject) AS subject, count(*) AS items, state, reason FROM survey.problem
        WHERE supernova_id = :id GROUP BY state, reason ORDER BY state, 1
    """,
    "vetting": "SELECT * FROM survey.vetting WHERE supernova_id = :id AND reason IS NOT NULL",
    "corrections": """
        SELECT * FROM survey.curation
        WHERE subject IN (SELECT alias FROM survey.alias WHERE supernova_id = :id)
           OR curation_id IN (
               SELECT curation_id FROM store.alias
               JOIN store.spectrum USING (name_key)
               JOIN store.reading USING (reading_id)
               JOIN store.curation USING (file_id, part)
               WHERE supernova_id = :id)
           OR action = 'retract' AND curation_id IN (
               SELECT curation.curation_id FROM store.alias
               JOIN store.mention USING (name_key)
               JOIN store.claim USING (claim_id)
               JOIN store.reading USING (reading_id)
               JOIN store.curation USING (file_id)
               WHERE supernova_id = :id)
        ORDER BY curation_id
    """,
}


@dataclass(frozen=True, slots=True)
class SupernovaDetail:
    supernova: dict[str, Any]
    aliases: ResultTable
    classes: ResultTable
    samples: ResultTable
    """The default sample, with no name, and then each saved one."""
    salt_fits: ResultTable
    fpca_fits: ResultTable
    claims: ResultTable
    problems: ResultTable
    vetting: ResultTable
    """The spectra that fail a check, whether or not a curator has accepted them."""
    corrections: ResultTable


def load_supernova_detail(conn: Connection, name: str) -> SupernovaDetail:
    supernova_id, _ = find_supernova(conn, name)
    (supernova,) = query_table(
        conn, "SELECT * FROM survey.supernova WHERE supernova_id = :id", id=supernova_id
    ).to_records()
    return SupernovaDetail(
        supernova,
        samples=_list_memberships(conn, supernova_id),
        **{
            key: query_table(conn, statement, id=supernova_id)
            for key, statement in _QUERIES.items()
        },
    )


def _list_memberships(conn: Connection, supernova_id: int) -> ResultTable:
    rows = []
    for sample, cuts in [(None, DEFAULT_CUTS), *load_saved_samples(conn).items()]:
        try:
            ((*_, cut, reason),) = find_failed_cut(conn, cuts, supernova_id).rows
        except QueryError as error:
            cut, reason = "where", str(error)
        rows.append((sample, cut, reason))
    return ResultTable(("sample", "cut", "reason"), rows)


def list_spectrum_indicators(conn: Connection, spectrum_id: int | None) -> ResultTable:
    statement = "SELECT * FROM survey.indicator WHERE spectrum_id = :id ORDER BY indicator"
    return query_table(conn, statement, id=spectrum_id)


def list_curve_points(conn: Connection, supernova_id: int, curve: str | None) -> ResultTable:
    statement = """
        SELECT point_id, band, mjd, mag, mag_err, is_limit FROM survey.photometry
        WHERE supernova_id = :id AND btrim(instrument || ' ' || dataset) = :curve
        ORDER BY band, mjd, point_id
    """
    return query_table(conn, statement, id=supernova_id, curve=curve)
