"""Lookup of supernovae, through views that any login can read."""

from collections.abc import Collection
from dataclasses import fields

from sqlalchemy import Connection, text

from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.names import make_name_key

_COLUMNS = ", ".join(f'"{field.name}"' for field in fields(Supernova))


def load_supernovae(conn: Connection, supernova_ids: Collection[int]) -> dict[int, Supernova]:
    rows = conn.execute(
        text(
            f"SELECT supernova_id, {_COLUMNS} FROM survey.supernova WHERE supernova_id = ANY(:ids)"
        ),
        {"ids": list(supernova_ids)},
    )
    return {supernova_id: Supernova(*properties) for supernova_id, *properties in rows}


def find_supernova(conn: Connection, name: str) -> tuple[int, str]:
    """Return the id and main name of the supernova that has the name or alias ``name``."""
    row = conn.execute(
        text("SELECT supernova_id, name FROM survey.alias WHERE name_key = :key"),
        {"key": make_name_key(name)},
    ).first()
    if row is None:
        raise ChandleryError(f"The survey has no supernova called {name}.")
    return row.supernova_id, row.name
