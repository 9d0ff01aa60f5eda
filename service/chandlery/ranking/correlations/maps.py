"""Maps of a metric over every flux ratio, with one row for each pair of bins."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.ranking.inputs.loading import load_screened_sample
from chandlery.ranking.request import RunType, build_request
from chandlery.ranking.runs.lookup import find_run, resolve_family
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking import correlations
from chandlery_pipelines.ranking.correlations import MagnitudeMap


def load_ratio_map(
    conn: Connection, run_id: int | None = None, family: str | None = None
) -> ResultTable:
    """Load the WRMS and Pearson's r for every pair of bins (B11 Fig. 7)."""
    run_id = find_run(conn, run_id).run_id
    table = query_table(
        conn,
        """
        SELECT family, x_wave, y_wave, model, rank, wrms, sigma_pred, pearson FROM survey.ranking
        WHERE run_id = :id AND family = coalesce(:family, family) AND family ~ '\\mRc?\\M'
        ORDER BY place, x_wave, y_wave
        """,
        id=run_id,
        family=resolve_family(conn, run_id, family),
    )
    if not table.rows:
        raise ChandleryError("Only a family of flux ratios, such as R or c+Rc, has a map.")
    return table


def compute_observed_magnitude_map(
    conn: Connection, options: Mapping[str, Any], saved: str | None = None
) -> ResultTable:
    """Correlate each ratio with the uncorrected absolute magnitudes (B11 Fig. 9, right)."""
    request = build_request(conn, RunType.RANK, "R", options, saved)
    sample, screening = load_screened_sample(conn, request.cuts, request.selection.requirements)
    magnitude_map = correlations.compute_observed_magnitude_map(sample, request.selection.settings)
    return build_magnitude_table(magnitude_map, [screening])


def build_magnitude_table(magnitude_map: MagnitudeMap, notes: Sequence[str]) -> ResultTable:
    x, y = np.nonzero(~np.eye(len(magnitude_map.bins), dtype=bool))
    columns: dict[str, Any] = {"x_wave": magnitude_map.bins[x], "y_wave": magnitude_map.bins[y]}
    columns |= {"pearson": magnitude_map.pearson[x, y], "slope": magnitude_map.slope[x, y]}
    return ResultTable.from_columns(
        columns, {"x_wave": "Angstrom", "y_wave": "Angstrom", "slope": "mag"}, notes
    )
