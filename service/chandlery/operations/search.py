"""The list of supernovae, searched by name, alias, type or position."""

from dataclasses import dataclass
from typing import Any, Literal

from sqlalchemy import Connection

from chandlery.db.paging import Page, query_page
from chandlery_pipelines.catalog.positions import parse_position
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.names import make_search_key
from chandlery_pipelines.readers.common.values import normalize_sn_type

type SupernovaOrder = Literal["detection", "name"]

DEFAULT_RADIUS_ARCSEC = 60.0

_ORDER_CLAUSES = {"detection": "last_detection DESC NULLS LAST, name", "name": "name"}
_LIST_SQL = """
    SELECT name, {extra_column} sn_type, z_cmb, mw_ebv, last_detection,
           (SELECT count(*) FROM survey.spectrum WHERE supernova_id = sn.supernova_id) AS spectra,
           fit.mb, fit.x1, fit.c, ra, "dec",
           ARRAY(SELECT alias FROM survey.alias WHERE supernova_id = sn.supernova_id
                 AND alias <> name ORDER BY 1) AS aliases
    FROM ({matches} ORDER BY {order} {{page}}) AS sn
    LEFT JOIN LATERAL (
        SELECT mb, x1, c FROM survey.salt_fit
        WHERE supernova_id = sn.supernova_id AND preferred AND passes LIMIT 1
    ) AS fit ON true
    ORDER BY {order}
"""
_ALL_SQL = "SELECT * FROM survey.supernova"
# Ia includes Ia-91bg, and II includes IIP, but Ib does not include Ibn.
_NAME_OR_TYPE_SQL = """
    SELECT *, supernova_id IN (SELECT supernova_id FROM survey.alias WHERE name_key = :key) AS exact
    FROM survey.supernova
    WHERE starts_with(lower(sn_type) || '-', :sn_type || '-')
       OR :sn_type = 'ii' AND starts_with(lower(sn_type), 'ii')
       OR supernova_id IN (SELECT supernova_id FROM survey.alias WHERE strpos(name_key, :key) > 0)
"""
_CONE_SQL = """
    SELECT *, survey.separation(ra, "dec", :ra, :dec) AS separation_arcsec
    FROM survey.cone(:ra, :dec, :radius)
"""


@dataclass(frozen=True, slots=True)
class SearchResult:
    page: Page
    position: tuple[float, float] | None = None
    """The right ascension and declination that the term was read as, in degrees."""
    position_error: str = ""
    """Set if the term looks like a position but is out of range."""


def search_supernovae(
    conn: Connection,
    term: str,
    order: SupernovaOrder,
    page_number: int,
    radius_arcsec: float = DEFAULT_RADIUS_ARCSEC,
) -> SearchResult:
    """List the supernovae near the position ``term``, of that type, or with it in an alias."""

    def query_matches(matches: str, order: str, extra_column: str = "", **values: Any) -> Page:
        statement = _LIST_SQL.format(matches=matches, order=order, extra_column=extra_column)
        return query_page(conn, statement, page_number, **values)

    if not term.strip():
        return SearchResult(query_matches(_ALL_SQL, _ORDER_CLAUSES[order]))
    try:
        position, position_error = parse_position(term), ""
    except ChandleryError as error:
        position, position_error = None, str(error)
    if position:
        cone = {"ra": position[0], "dec": position[1], "radius": radius_arcsec}
        page = query_matches(_CONE_SQL, "separation_arcsec, name", "separation_arcsec,", **cone)
        return SearchResult(page, position)
    keys = {
        "key": make_search_key(term) or term,
        "sn_type": (normalize_sn_type(term) or "").lower(),
    }
    page = query_matches(_NAME_OR_TYPE_SQL, f"exact DESC, {_ORDER_CLAUSES[order]}", **keys)
    return SearchResult(page, position_error=position_error)
