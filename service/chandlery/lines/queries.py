"""Queries of stored indicators, features and classes. They use only the public views."""

from collections.abc import Collection, Sequence
from dataclasses import replace

from sqlalchemy import Connection, text

from chandlery.db.query import query_table
from chandlery.results.table import ResultTable
from chandlery.supernovae.lookup import find_supernova
from chandlery_pipelines.lines.indicators import BUILT_IN, check_indicator_names


def list_indicators(
    conn: Connection,
    name: str | None = None,
    indicators: Sequence[str] = (),
    everything: bool = False,
) -> ResultTable:
    """List the indicators of supernova ``name``, or of all supernovae if it is None.

    ``everything`` includes rows without a value or outside the valid phases.
    """
    check_indicators_exist(conn, indicators)
    conditions = [
        _build_supernova_filter(conn, name),
        "indicator = ANY(:indicators)" if indicators else "true",
        "true" if everything else "measured IS NOT NULL AND phase_ok IS NOT false",
    ]
    table = query_table(
        conn,
        f"""
        SELECT name, spectrum_id, file_name, phase, indicator, measured, measured_err, noise_err,
               unit, phase_ok, curated, reason
        FROM survey.indicator WHERE {" AND ".join(conditions)}
        ORDER BY name, phase, spectrum_id, indicator
        """,
        indicators=list(indicators),
    )
    units = set(table["unit"])
    if len(units) == 1 and (unit := units.pop()):
        value_units = dict.fromkeys(("measured", "measured_err", "noise_err"), unit)
        return replace(table, units={**table.units, **value_units})
    return table


def list_features(conn: Connection, name: str) -> ResultTable:
    statement = f"SELECT * FROM survey.feature WHERE {_build_supernova_filter(conn, name)}"
    return query_table(conn, f"{statement} ORDER BY spectrum_id, blue_wave, red_wave")


def list_classes(conn: Connection, name: str | None = None) -> ResultTable:
    condition = _build_supernova_filter(conn, name)
    return query_table(conn, f"SELECT * FROM survey.spectral_class WHERE {condition} ORDER BY name")


def check_indicators_exist(conn: Connection, indicators: Collection[str]) -> None:
    known_names = {
        *BUILT_IN,
        *conn.scalars(text("SELECT indicator FROM survey.indicator_definition")),
    }
    check_indicator_names(known_names, indicators)


def _build_supernova_filter(conn: Connection, name: str | None) -> str:
    if name is None:
        return "true"
    return f"supernova_id = {find_supernova(conn, name)[0]:d}"
