"""Predictors with one value for each supernova: the survey's numeric columns, and the user's."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from sqlalchemy import Connection

from chandlery.db.bulk import fetch_rows
from chandlery.ranking.inputs.requirements import SURVEY_COLUMNS
from chandlery.samples.cuts import ColumnValues
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.ranking.sample import Predictor
from chandlery_pipelines.ranking.sample_table import build_column_predictor


def load_survey_predictors(
    conn: Connection, names: list[str], columns: Sequence[str]
) -> list[Predictor]:
    """Load ``columns``, which are among `SURVEY_COLUMNS`. Their errors are taken as zero."""
    if not columns:
        return []
    rows = fetch_rows(
        conn,
        f"""
        SELECT {", ".join(f"CAST({SURVEY_COLUMNS[name]}.{name} AS float8)" for name in columns)}
        FROM unnest(CAST(:names AS text[])) WITH ORDINALITY AS requested (name, ordinal)
        JOIN survey.supernova USING (name) JOIN survey.salt_fit USING (supernova_id)
        WHERE preferred ORDER BY ordinal
        """,
        names=names,
    )
    values = np.array(rows, dtype=float).reshape(len(names), len(columns))
    return [
        Predictor(name, values[:, index], np.zeros(len(names)), indicator=False)
        for index, name in enumerate(columns)
    ]


def build_user_predictor(column: str, names: list[str], user_columns: ColumnValues) -> Predictor:
    """Build the predictor ``column``, with the errors in any column of that name plus ``_err``."""
    errors = user_columns.get(f"{column}_err")
    return build_column_predictor(
        column,
        _align_values(user_columns[column], names),
        None if errors is None else _align_values(errors, names),
    )


def _align_values(values: Mapping[str, float], names: Sequence[str]) -> Floats:
    return np.array([values.get(name, math.nan) for name in names], dtype=float)
