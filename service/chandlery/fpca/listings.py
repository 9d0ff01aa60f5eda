"""Stored bases and fits as tables. Only public views are read, so collaborators can call these."""

from dataclasses import replace

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.fpca.status import explain_missing_basis
from chandlery.results.table import ResultTable
from chandlery.supernovae.lookup import find_supernova


def list_bases(conn: Connection, number: int | None = None) -> ResultTable:
    """List each band of basis ``number``, or of all bases."""
    table = query_table(
        conn,
        """
        SELECT basis, is_current, kind, published, automatic,
               date_trunc('second', created_at) AS created_at,
               band, n_curves, scatter, roughness_penalty, nuclear_penalty
        FROM survey.fpca_basis WHERE basis = coalesce(:number, basis)
        ORDER BY basis, strpos('BVRI', band)
        """,
        number=number,
    )
    return _add_basis_note(conn, table)


def list_fits(conn: Connection, name: str | None = None) -> ResultTable:
    """List the fits of the supernova ``name``, or of all supernovae."""
    table = query_table(
        conn,
        f"""
        SELECT name, instrument, dataset, band, preferred, basis, t_peak, t_peak_err, m_peak,
               m_peak_err, dm15, dm15_err, score1, score1_err, score2, score2_err, score3,
               score3_err, score4, score4_err, chi2, ndof, n_outliers
        FROM survey.fpca_fit {"WHERE supernova_id = :id" if name else ""}
        ORDER BY name, instrument, dataset, strpos('BVRI', band)
        """,
        id=find_supernova(conn, name)[0] if name else None,
    )
    return _add_basis_note(conn, table)


def _add_basis_note(conn: Connection, table: ResultTable) -> ResultTable:
    reason = explain_missing_basis(conn)
    return replace(table, notes=[reason]) if reason else table
