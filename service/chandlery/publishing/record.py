"""All that a paper says about a run, as plain data. A bundle stores it as ``run.json``."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, fields
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from sqlalchemy import Connection, text

from chandlery.ranking.request import ModelSelection, RunType
from chandlery.ranking.runs.lookup import find_run
from chandlery.samples.cuts import Cuts
from chandlery.samples.serialization import deserialize_cuts
from chandlery_pipelines.ranking.storage.settings_format import (
    deserialize_settings,
    serialize_settings,
)

if TYPE_CHECKING:
    from chandlery_pipelines.ranking.results import FamilyRanking, RunResult


@dataclass(frozen=True, slots=True)
class FamilyRecord:
    """A family and its best model. The fields are columns of ``run_family`` and ``ranking``."""

    family: str
    candidates: int
    winner: str | None
    n: int
    wrms: float | None
    wrms_err: float | None
    delta: float | None
    delta_err: float | None
    nested_wrms: float | None
    nested_wrms_err: float | None
    nested_delta: float | None
    nested_delta_err: float | None
    nested_repeats: int | None
    p_value: float | None
    gain_limit: float | None
    absolute_magnitude: float | None
    terms: list[str] | None
    coefficients: list[float] | None
    coefficient_errs: list[float] | None


@dataclass(frozen=True, slots=True)
class VerdictRecord:
    """The fields are columns of ``survey.cv_run``. Version 0.1 stored only the first four."""

    gain: bool | None
    best_family: str | None
    sigma: float | None
    threshold: float
    p_value: float | None
    required_n: int | None
    attempts: int | None
    adjusted_p_value: float | None


@dataclass(frozen=True, slots=True)
class DataSetRecord:
    """Files that have one role, one instrument and the same references."""

    role: str
    instrument: str
    references: list[str]
    file_names: list[str]


@dataclass(frozen=True, slots=True, kw_only=True)
class RunRecord:
    """A run and its companion. One on a user's table has no id, cuts or provenance."""

    run_id: int | None = None
    version: str
    kind: RunType
    models: list[str]
    settings: dict[str, Any]
    cuts: dict[str, Any] | None = None
    screening: str = ""
    provenance: dict[str, str | int | None] = field(default_factory=dict)
    n: int
    left_out: list[str]
    families: list[FamilyRecord]
    """The standard model is last."""
    verdict: VerdictRecord | None
    """On its own families, at the threshold that allows for its companion's too."""
    data_sets: list[DataSetRecord] = field(default_factory=list)
    """The files are those that the run used, and their references are today's."""
    model_references: list[str] = field(default_factory=list)
    companion: RunRecord | None = None

    @property
    def parts(self) -> tuple[RunRecord, ...]:
        return (self, self.companion) if self.companion else (self,)

    @property
    def is_from_first_release(self) -> bool:
        """Such a run has fewer stored results, and exact fits at any sample size."""
        return self.version.startswith("0.1.")

    @property
    def selection(self) -> ModelSelection:
        return ModelSelection(self.kind, tuple(self.models), deserialize_settings(self.settings))

    @property
    def sample_cuts(self) -> Cuts | None:
        return None if self.cuts is None else deserialize_cuts(self.cuts)


def load_run_record(conn: Connection, run_id: int | None = None) -> RunRecord:
    """Load a run, by default the latest. A companion gives the run whose verdict it shares."""
    run = find_run(conn, run_id)
    return _load_part(conn, run.companion_of or run.run_id)


def build_table_record(selection: ModelSelection, result: RunResult) -> RunRecord:
    """Describe the ``result`` of a run on a user's table."""
    return RunRecord(
        version=version("chandlery"),
        kind=selection.run_type,
        models=list(selection.models),
        settings=serialize_settings(selection.settings),
        **summarize_result(result),
    )


def summarize_result(result: RunResult) -> dict[str, Any]:
    """Return the fields of `RunRecord` that a computation determines."""
    verdict = result.verdict
    return {
        "n": len(result.names),
        "left_out": result.left_out.tolist(),
        "families": [_summarize_family(item) for item in (*result.rankings, result.standard)],
        "verdict": verdict
        and VerdictRecord(
            gain=None if verdict.sigma is None else verdict.gain,
            best_family=verdict.family,
            sigma=verdict.sigma,
            threshold=verdict.threshold,
            p_value=verdict.p_value,
            required_n=verdict.required_size,
            attempts=verdict.attempt_count,
            adjusted_p_value=verdict.adjusted_p_value,
        ),
    }


def _summarize_family(ranking: FamilyRanking) -> FamilyRecord:
    model = ranking.winner.model if ranking.winner else None
    values = asdict(ranking.list_entries(1)[0]) | {
        "candidates": len(ranking.candidates),
        "winner": model and model.name,
        "nested_repeats": ranking.nested and ranking.nested.repeats,
        "gain_limit": ranking.sensitivity and ranking.sensitivity.gain_limit,
        "absolute_magnitude": model and model.absolute_magnitude,
        "terms": model and list(model.terms),
        "coefficients": model and list(model.coefficients),
        "coefficient_errs": model and list(model.errors),
    }
    return FamilyRecord(**_select_fields(FamilyRecord, values))


def _load_part(conn: Connection, run_id: int) -> RunRecord:
    def fetch_records(statement: str, **parameters: object) -> list[dict[str, Any]]:
        rows = conn.execute(text(statement), {"id": run_id, **parameters})
        return [row._asdict() for row in rows]

    (run,) = fetch_records("SELECT * FROM survey.cv_run WHERE run_id = :id")
    families = fetch_records("""
        SELECT family.*, n, delta, delta_err
        FROM survey.run_family AS family JOIN survey.ranking USING (run_id, place)
        WHERE run_id = :id AND on_top AND line = 1 ORDER BY place
    """)
    data_sets = fetch_records("""
        SELECT role, coalesce(instrument, '') AS instrument, "references",
               array_agg(file_name ORDER BY file_name) AS file_names
        FROM survey.run_file, LATERAL (
            SELECT ARRAY(SELECT reference FROM survey.file_reference
                         WHERE file_id = run_file.file_id ORDER BY 1)) AS cited ("references")
        WHERE run_id = :id GROUP BY 1, 2, 3 ORDER BY 1 DESC, 2, 3
    """)
    model_references = fetch_records(
        "SELECT reference FROM survey.model_reference WHERE digest = :digest ORDER BY 1",
        digest=run["provenance"].get("salt_digest"),
    )
    if columns := run["cuts"].get("column_values"):
        # The values that the run used are among its inputs. The others are not for publication.
        run["cuts"]["column_values"] = {name: {} for name in columns}
    has_verdict = run["threshold"] is not None
    values = run | {
        "kind": RunType(run["kind"]),
        "families": [FamilyRecord(**_select_fields(FamilyRecord, row)) for row in families],
        "verdict": VerdictRecord(**_select_fields(VerdictRecord, run)) if has_verdict else None,
        "data_sets": [DataSetRecord(**row) for row in data_sets],
        "model_references": [row["reference"] for row in model_references],
        "companion": run["companion_id"] and _load_part(conn, run["companion_id"]),
    }
    return RunRecord(**_select_fields(RunRecord, values))


def _select_fields(record_class: type, values: Mapping[str, Any]) -> dict[str, Any]:
    return {item.name: values[item.name] for item in fields(record_class)}
