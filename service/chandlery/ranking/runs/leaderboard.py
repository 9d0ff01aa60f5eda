"""Leaderboards: the best candidates of each family in a run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.ranking.request import ModelSelection
from chandlery.ranking.runs.lookup import find_run, follow_model, resolve_family
from chandlery.ranking.runs.terminal_summary import build_terminal_summary
from chandlery.results.table import ResultTable
from chandlery_pipelines.errors import ChandleryError

if TYPE_CHECKING:
    from chandlery_pipelines.ranking.results import RunResult

COLUMNS = (
    *("family", "rank", "model", "n", "gamma", "gamma_err", "sigma_int", "wrms", "wrms_err"),
    *("sigma_pred", "sigma_pred_err", "rho", "delta", "delta_err", "nested_wrms"),
    *("nested_wrms_err", "nested_delta", "nested_delta_err", "wins", "p_value"),
    *("wrms_spread", "gamma_spread", "reason"),
)
UNITS = {
    name: "mag" for name in COLUMNS if any(stem in name for stem in ("sigma", "wrms", "delta"))
}

_PRINT_COLUMNS = (
    *("age", "rank", "model", "n", "gamma"),
    *("wrms", "sigma_pred", "rho", "delta", "nested_wrms", "nested_delta"),
)

_DESCRIPTIONS = {"rho": "Correlation of the intrinsic prediction error with the standard model's"}
_MAX_LISTED_NAMES = 8


@dataclass(frozen=True, slots=True)
class Leaderboard:
    """The best rows of one run, with its remarks and verdict."""

    rows: Sequence[Sequence[Any]]
    remarks: Sequence[str]
    verdict: str | None
    sigma: float | None
    run_id: int | None = None
    companion: Leaderboard | None = None

    def to_table(self) -> ResultTable:
        """Include a companion's rows, but its standard model only in the summary and in print.

        Programs that read the table thus find one row of the standard model, and it is the last.
        """
        verdicts = [self.verdict] if self.verdict else []
        if self.companion is None:
            return _build_table(COLUMNS, self.rows, [*self.remarks, *verdicts])
        notes = [*self.remarks, self.companion._describe_as_companion(), *verdicts]
        rows = [*self.rows[:-1], *self.companion.rows[:-1], self.rows[-1]]
        summary_rows = [*self.rows, *self.companion.rows]
        index = COLUMNS.index("p_value")
        if all(row[index] is None for row in self.rows):  # The verdict quotes the companion's.
            summary_rows = [(*row[:index], None, *row[index + 1 :]) for row in summary_rows]
        return replace(_build_table(COLUMNS, summary_rows, notes), rows=rows)

    def _describe_as_companion(self) -> str:
        *models, standard = (dict(zip(COLUMNS, row, strict=True)) for row in self.rows)
        location = f", stored as run {self.run_id}" if self.run_id else ""
        return (
            f"{', '.join(model['family'] for model in models)} has its own sample{location}: "
            f"{standard['n']:,} supernovae, on which {standard['family']} has a WRMS of "
            f"{standard['wrms']:.3f} mag."
        )


def check_top(top: int) -> None:
    if top < 1:
        raise ChandleryError(f"top must be 1 or more; got {top}.")


def build_leaderboard(
    result: RunResult, selection: ModelSelection, top: int, remarks: Sequence[str] = ()
) -> Leaderboard:
    """Build the leaderboard of a ``result`` that is not stored."""
    remarks = [*remarks, *_describe_run(selection, len(result.names), result.left_out.tolist())]
    rows = [tuple(getattr(entry, name) for name in COLUMNS) for entry in result.rows(top)]
    verdict, sigma = (result.verdict.text, result.verdict.sigma) if result.verdict else (None, None)
    return Leaderboard(rows, remarks, verdict, sigma)


def load_leaderboard(
    conn: Connection, run_id: int | None, top: int, family: str | None = None
) -> Leaderboard:
    check_top(top)
    run = follow_model(conn, find_run(conn, run_id), family)
    table = query_table(
        conn,
        f"""
        SELECT {", ".join(COLUMNS)} FROM survey.ranking
        WHERE run_id = :id AND line <= :top AND (on_top OR :top > 100)
          AND family IN (coalesce(:family, family), :standard)
        ORDER BY place, line
        """,
        id=run.run_id,
        top=top,
        family=resolve_family(conn, run.run_id, family),
        standard=run.request.selection.settings.standard,
    )
    method, *other_remarks = _describe_run(run.request.selection, run.n, run.left_out)
    remarks = [run.screening, f"Run {run.run_id}: {method}", *other_remarks]
    has_companion = run.companion_id is not None and family is None
    companion = load_leaderboard(conn, run.companion_id, top) if has_companion else None
    verdict = run.joint_verdict if has_companion else run.verdict
    return Leaderboard(table.rows, remarks, verdict, run.sigma, run.run_id, companion)


def load_leaderboard_table(
    conn: Connection, run_id: int | None = None, top: int = 5, family: str | None = None
) -> ResultTable:
    return load_leaderboard(conn, run_id, top, family).to_table()


def add_print_form(leaderboard: ResultTable) -> ResultTable:
    """Omit the Δ that the choice of winner biases, unless some row has no nested one."""
    deltas = zip(leaderboard["delta"], leaderboard["nested_delta"], strict=True)
    needs_delta = any(delta is not None and nested is None for delta, nested in deltas)
    names = [name for name in _PRINT_COLUMNS if name != "delta" or needs_delta]
    return leaderboard.select_for_print("Scores of the best distance models", names)


def build_age_scan_table(
    leaderboards: Mapping[float, Leaderboard], remarks: Sequence[str]
) -> ResultTable:
    """Combine ``leaderboards`` by age. Each verdict allows for all ages, so the best is shown."""
    rows = [(*row, age, board.run_id) for age, board in leaderboards.items() for row in board.rows]
    run_ids = [str(board.run_id) for board in leaderboards.values() if board.run_id]
    notes = [*remarks, f"Stored as runs {', '.join(run_ids)}."] if run_ids else [*remarks]
    best_age, best = max(
        leaderboards.items(), key=lambda item: (item[1].sigma is not None, item[1].sigma or 0)
    )
    if best.verdict:
        prefix = f"The best of {len(leaderboards)} ages is {best_age:+g} d. "
        notes.append(best.verdict if best.sigma is None else prefix + best.verdict)
    return _build_table((*COLUMNS, "age", "run_id"), rows, notes)


def _describe_run(
    selection: ModelSelection, supernova_count: int, left_out: Sequence[str]
) -> list[str]:
    settings = selection.settings
    if settings.in_sample:
        method = "fitted and scored together, which flatters every model"
    elif settings.folds in ("loo", supernova_count):
        method = "each left out in turn"
    else:
        method = f"in {settings.folds} folds, repeats {settings.repeats}, seed {settings.seed}"
    remarks = [f"{supernova_count:,} supernovae, {method}."]
    if left_out:
        names = ", ".join(left_out[:_MAX_LISTED_NAMES])
        ellipsis = ", ..." if len(left_out) > _MAX_LISTED_NAMES else ""
        remarks.append(
            f"{len(left_out):,} more lack something that a model needs: {names}{ellipsis}"
        )
    return remarks


def _build_table(
    columns: Sequence[str], rows: Sequence[Sequence[Any]], notes: Sequence[str]
) -> ResultTable:
    table = ResultTable(columns, rows, UNITS | {"age": "d"} if "age" in columns else UNITS, notes)
    table = replace(table, descriptions=_DESCRIPTIONS)
    return replace(add_print_form(table), summary=build_terminal_summary(table))
