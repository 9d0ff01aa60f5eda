"""Correlations of single predictors with light-curve parameters and Hubble residuals."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, fields
from typing import Any

from sqlalchemy import Connection

from chandlery.ranking.inputs.loading import load_screened_sample
from chandlery.ranking.request import RunType, build_request
from chandlery.results.table import ResultTable
from chandlery_pipelines.ranking.correlations import Correlation, correlate_predictor


def correlate_predictors(
    conn: Connection,
    predictors: str | Sequence[str],
    options: Mapping[str, Any],
    saved: str | None = None,
) -> ResultTable:
    """Correlate each predictor with x1, c and the Hubble residuals (B11 Figs. 6, 16 and 18)."""
    request = build_request(conn, RunType.COMPARE, predictors, options, saved)
    selection = request.selection
    sample, screening = load_screened_sample(conn, request.cuts, selection.requirements)
    rows = [
        (predictor, *astuple(correlation))
        for predictor in selection.models
        for correlation in correlate_predictor(sample, predictor, selection.settings)
    ]
    columns = ["predictor", *(field.name for field in fields(Correlation))]
    return ResultTable(columns, rows, notes=[screening])
