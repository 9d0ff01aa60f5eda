"""A sample as a table from which ``compare --table`` reproduces ``compare`` on the survey."""

from collections.abc import Sequence

import numpy as np
from sqlalchemy import Connection

from chandlery.ranking.inputs.loading import load_screened_sample
from chandlery.ranking.request import RunType, build_selection
from chandlery.samples.cuts import ColumnValues, Cuts
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import ModelSpec, parse_model
from chandlery_pipelines.ranking.predictors.terms import PreparedSample


def load_model_columns(conn: Connection, models: str | Sequence[str], cuts: Cuts) -> ColumnValues:
    """Return X and X_err for each predictor of the models, and dX/dc for a corrected ratio."""
    selection = build_selection(RunType.COMPARE, models, {})
    for model in selection.models:
        _check_exportable(parse_model(model))
    sample, _ = load_screened_sample(conn, cuts, selection.requirements)
    data = PreparedSample.from_training_sample(sample, selection.settings)
    ratio_names = {name for model in selection.models for name in parse_model(model).ratios}
    columns = {}
    for name in sorted(data.predictors.keys() | ratio_names):
        term = data.build_term(name)
        columns[name] = term.measured
        if np.any(term.variance):
            columns[f"{name}_err"] = np.sqrt(term.variance)
        if term.salt_index is not None:
            columns[f"{name}_color_slope"] = np.asarray(term.salt_slope)
    return {
        column: {
            name: value
            for name, value in zip(sample.names.tolist(), values[:, 0].tolist(), strict=True)
            if np.isfinite(value)
        }
        for column, values in columns.items()
    }


def _check_exportable(model: ModelSpec) -> None:
    scans_ratios = model.is_family and not model.scans_indicators
    if scans_ratios or model.needs_shape or model.has_spectrum_term or len(model.ratios) > 1:
        raise ChandleryError(
            f"A table cannot hold the inputs of {model.name}. It can hold those of a model "
            "without Q or spectrum, and with at most one flux ratio, given by name."
        )
