"""Corrections of line measurements. Being in the curation log, they survive recomputation."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from sqlalchemy import Connection

from chandlery.curation.actions import CurationAction
from chandlery.curation.audit_log import CurationNote
from chandlery.curation.files import curate_spectrum
from chandlery.db.bulk import fetch_rows
from chandlery.lines.queries import check_indicators_exist
from chandlery_pipelines.lines.features import FEATURES, Span, check_end_points


class LineCorrection(NamedTuple):
    """New end points for the feature ``target``, or its rejection if ``ends`` is None."""

    curation_id: int
    target: str
    ends: Span | None
    why: str


def set_end_points(
    conn: Connection, note: CurationNote, spectrum: str | int, feature: str, blue: float, red: float
) -> int:
    """Record the end points of ``feature``, in rest-frame Å, and return the curation id."""
    check_end_points(feature, blue, red)
    details = {"target": feature, "ends": [float(blue), float(red)]}
    return curate_spectrum(conn, note, spectrum, CurationAction.SET_END_POINTS, details)


def reject_measurement(
    conn: Connection, note: CurationNote, spectrum: str | int, target: str
) -> int:
    """Record the rejection of an indicator or a feature, which also removes their quotients."""
    if target not in FEATURES:
        check_indicators_exist(conn, [target])
    return curate_spectrum(
        conn, note, spectrum, CurationAction.REJECT_MEASUREMENT, {"target": target}
    )


def load_corrections(
    conn: Connection, spectrum_ids: Sequence[int]
) -> dict[int, list[LineCorrection]]:
    """Load the active corrections, keyed by spectrum_id."""
    corrections = defaultdict(list)
    for row in fetch_rows(
        conn,
        """
        SELECT spectrum_id, curation_id, details, why FROM store.spectrum_curation
        WHERE spectrum_id = ANY(:ids) AND action = ANY(:actions)
        """,
        ids=list(spectrum_ids),
        actions=[CurationAction.SET_END_POINTS, CurationAction.REJECT_MEASUREMENT],
    ):
        ends = row.details.get("ends")
        corrections[row.spectrum_id].append(
            LineCorrection(row.curation_id, row.details["target"], ends and tuple(ends), row.why)
        )
    return corrections


def select_latest_corrections(corrections: Iterable[LineCorrection]) -> list[LineCorrection]:
    """Keep the most recent correction of each target."""
    return list({correction.target: correction for correction in sorted(corrections)}.values())
