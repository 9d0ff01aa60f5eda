"""The stage that derives each supernova's Si II velocity and spectral classes."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import asdict
from functools import partial
from typing import Any

from sqlalchemy import Connection

from chandlery.config import SurveyConfig
from chandlery.db.bulk import fetch_rows
from chandlery.lines.tables import SpectralClassRow
from chandlery.work.derivation import Derivation, DerivedRows
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.lines.classification import EpochMeasurement, classify_supernova

VERSION = 2

_INPUT_INDICATORS = ("v_abs_si6355", "pew_si5972", "pew_si6355")


def plan_classes(
    conn: Connection, supernovae: dict[int, Supernova], _: SurveyConfig
) -> Iterator[Derivation]:
    ids = [
        supernova_id
        for supernova_id, supernova in supernovae.items()
        if (supernova.sn_type or "Ia").partition("-")[0] == "Ia"
    ]
    fits = fetch_rows(
        conn,
        """
        -- An x1_err as large as the population's spread leaves Δm15 unconstrained.
        SELECT supernova_id, CASE WHEN NOT provisional AND x1_err < 1 THEN dm15 END AS dm15
        FROM survey.salt_fit WHERE supernova_id = ANY(:ids) AND preferred
        """,
        ids=ids,
    )
    measurements = defaultdict(list)
    for row in fetch_rows(
        conn,
        """
        SELECT supernova_id, indicator, phase, measured, measured_err, noise_err, reason,
               spectrum_id
        FROM survey.indicator
        WHERE supernova_id = ANY(:ids) AND indicator = ANY(:indicators) AND phase_ok
          AND spectrum_id NOT IN (
              SELECT spectrum_id FROM survey.vetting WHERE supernova_id = ANY(:ids) AND suspect)
        ORDER BY phase, measured
        """,
        ids=[fit.supernova_id for fit in fits],
        indicators=list(_INPUT_INDICATORS),
    ):
        measurements[row.supernova_id].append(row)
    non_detections = _load_non_detections(conn, ids, "pew_si5972")

    for supernova_id, dm15 in fits:
        if rows := measurements[supernova_id]:
            series = [
                [
                    EpochMeasurement(*row[2:6])
                    for row in rows
                    if row.indicator == name and not row.reason
                ]
                for name in _INPUT_INDICATORS
            ]
            undetected_phases = [
                row.phase
                for row in rows
                if row.indicator == "pew_si5972"
                and (supernova_id, row.spectrum_id) in non_detections
            ]
            inputs = (*series, dm15, undetected_phases)
            yield Derivation(
                supernova_id, "", None, (VERSION, inputs), partial(_derive_classes, *inputs)
            )


def _load_non_detections(
    conn: Connection, supernova_ids: list[int], indicator: str
) -> set[tuple[int, int]]:
    """Load the (supernova_id, spectrum_id) pairs in which ``indicator`` has no trough."""
    rows = fetch_rows(
        conn,
        """
        SELECT supernova_id, spectrum_id FROM store.lines
        WHERE supernova_id = ANY(:ids) AND :indicator = ANY(undetected)
        """,
        ids=supernova_ids,
        indicator=indicator,
    )
    return {(row.supernova_id, row.spectrum_id) for row in rows}


def _derive_classes(*inputs: Any) -> DerivedRows:
    return DerivedRows({SpectralClassRow: [asdict(classify_supernova(*inputs))]})
