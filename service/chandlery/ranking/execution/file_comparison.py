"""``rank`` and ``compare`` on a user's own table, without a database."""

from collections.abc import Mapping, Sequence
from typing import Any

from chandlery.ranking.request import ModelSelection, RunType, build_selection, split_options
from chandlery.ranking.runs.leaderboard import build_leaderboard, check_top
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.results import RunResult
from chandlery_pipelines.ranking.sample_table import build_sample_from_columns
from chandlery_pipelines.readers.catalogs.sample_table import read_sample_columns

DEFAULT_TABLE_FAMILY = "x1+c+S"
"""A table has no spectra from which to form flux ratios."""


def evaluate_table(
    content: bytes,
    run_type: RunType,
    models: str | Sequence[str],
    options: Mapping[str, Any],
    top: int = 1,
) -> ResultTable:
    """Tabulate the scores of ``models`` on ``content``, a table like Blondin et al.'s Table 1."""
    check_top(top)
    selection, result = score_table(content, run_type, models, options)
    return build_leaderboard(result, selection, top).to_table()


def score_table(
    content: bytes, run_type: RunType, models: str | Sequence[str], options: Mapping[str, Any]
) -> tuple[ModelSelection, RunResult]:
    scoring_options, cut_options = split_options(options)
    if cut_options:
        raise ChandleryError(
            f"No cuts are applied to a table, so {min(cut_options)} does not apply to it."
        )
    if not models and run_type is RunType.RANK:
        models = DEFAULT_TABLE_FAMILY
    selection = build_selection(run_type, models, scoring_options)
    specs = map(parse_model, (*selection.models, selection.settings.standard))
    names = sorted({name for spec in specs for name in (*spec.columns, *spec.ratios)})
    sample = build_sample_from_columns(read_sample_columns(content, names), names)
    selection.check_sample(sample)
    return selection, selection.compute_run(sample)
