"""The tables and figures of a stored run, and of one model in it."""

from dataclasses import asdict, dataclass
from typing import Any

from sqlalchemy import Connection

from chandlery.db.query import query_table
from chandlery.plots.figure import Figure
from chandlery.plots.figure_types import build_figure, try_build_figure
from chandlery.plots.power import plot_detection_rates
from chandlery.plots.run_scores import SELECTION_CAVEAT, describe_validation, has_nested_score
from chandlery.plots.runs import list_families, select_family
from chandlery.ranking.execution.power_curves import PowerCurve, load_power_curve
from chandlery.ranking.runs.leaderboard import COLUMNS, Leaderboard, load_leaderboard
from chandlery.ranking.runs.lookup import StoredRun, find_run, follow_model
from chandlery.ranking.runs.outcomes import RunOutcome, load_run_outcome
from chandlery.results.table import ResultTable
from chandlery.samples.serialization import summarize_applied_cuts
from chandlery_pipelines.ranking.models import parse_model

_DISPLAYED_CANDIDATE_COUNT = 10


@dataclass(frozen=True, slots=True)
class RunScores:
    """The families of one run. All have its sample, so their WRMS can be compared."""

    run: StoredRun
    families: ResultTable
    nested_families: list[str]
    """Those whose nested score allows for a selection that the run made."""

    @property
    def has_search(self) -> bool:
        return bool(self.nested_families) or max(self.families["candidates"]) > 1


@dataclass(frozen=True, slots=True)
class FamilySection:
    family: str
    leaderboard: Leaderboard
    """The best candidates of ``family``; every model if the run has only named ones."""
    figures: list[Figure]


@dataclass(frozen=True, slots=True)
class RunReport:
    run: StoredRun
    outcome: RunOutcome
    validation: str
    """The adjective for the scores that do not allow for selection."""
    scores: list[RunScores]
    """Of the run, then of its companion."""
    figures: dict[str, Figure | str]
    """The figures of the whole run, by name."""
    sections: list[FamilySection]
    """The selected family comes first."""
    power_curve: PowerCurve | None
    selection_caveat: str = SELECTION_CAVEAT

    @property
    def cuts(self) -> dict[str, Any]:
        return summarize_applied_cuts(self.run.request.cuts)

    @property
    def settings(self) -> dict[str, Any]:
        return asdict(self.run.request.selection.settings)


@dataclass(frozen=True, slots=True)
class ModelReport:
    run: StoredRun
    validation: str
    scores: ResultTable
    figures: list[Figure]
    selection_caveat: str = SELECTION_CAVEAT


def load_run_report(
    connection: Connection,
    run_id: int | None,
    family: str | None = None,
    *,
    all_families: bool = False,
) -> RunReport:
    """Load a run with a section for ``family`` (default: the best), or for ``all_families``."""
    run = find_run(connection, run_id)
    scores = [_load_scores(connection, find_run(connection, id_)) for id_ in run.run_ids]
    selected = select_family(connection, run.run_id, family)
    sections = [_load_section(connection, scores[0], selected)]
    if all_families:
        sections += [
            _load_section(connection, run_scores, record["family"])
            for run_scores in scores
            for record in run_scores.families.to_records()
            if not record["is_standard"] and record["family"] != selected
        ]
    figures = {
        name: try_build_figure(connection, name, run=run.run_id)
        for name in ("selection", "weights", "history", "forward")
    }
    power_curve = load_power_curve(connection, run)
    if power_curve and power_curve.table:
        figures["power"] = plot_detection_rates(power_curve.table)
    validation = describe_validation(run.request.selection.settings)
    outcome = load_run_outcome(connection, run.run_id)
    return RunReport(run, outcome, validation, scores, figures, sections, power_curve)


def load_model_report(connection: Connection, run_id: int, model: str) -> ModelReport:
    model = parse_model(model).name
    run = follow_model(connection, find_run(connection, run_id), model)
    figures = [
        build_figure(connection, name, run=run.run_id, model=model)
        for name in ("predictor", "residuals", "hubble")
    ]
    statement = f"""
        SELECT {", ".join(COLUMNS)} FROM survey.ranking WHERE run_id = :id AND model = :model
    """
    scores = query_table(connection, statement, id=run.run_id, model=model)
    return ModelReport(run, describe_validation(run.request.selection.settings), scores, figures)


def _load_scores(connection: Connection, run: StoredRun) -> RunScores:
    families = list_families(connection, run.run_id)
    nested_families = [
        record["family"]
        for record in families.to_records()
        if has_nested_score(record, run.request.selection)
    ]
    return RunScores(run, families, nested_families)


def _load_section(connection: Connection, scores: RunScores, family: str) -> FamilySection:
    run_id = scores.run.run_id
    leaderboard = load_leaderboard(
        connection, run_id, _DISPLAYED_CANDIDATE_COUNT, family if scores.has_search else None
    )
    figures = [
        try_build_figure(connection, name, run=run_id, family=family)
        for name in ("wrms-map", "pearson-map", "hubble", "residuals")
    ]
    return FamilySection(family, leaderboard, [f for f in figures if isinstance(f, Figure)])
