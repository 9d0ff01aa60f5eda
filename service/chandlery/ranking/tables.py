"""Tables of schedules, runs and their forward records."""

from datetime import datetime
from typing import Annotated

from sqlalchemy import (
    REAL,
    BigInteger,
    ForeignKey,
    ForeignKeyConstraint,
    Integer,
    UniqueConstraint,
)
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Json, Model, Serial
from chandlery_pipelines.arrays import Floats

Reals = Annotated[Floats, mapped_column(ARRAY(REAL))]
Integers = Annotated[Floats, mapped_column(ARRAY(Integer))]
Key = Annotated[int, mapped_column(primary_key=True)]
RunKey = Annotated[int, mapped_column(BigInteger, primary_key=True)]


def _build_family_foreign_key() -> ForeignKeyConstraint:
    targets = ["run_family.run_id", "run_family.place"]
    return ForeignKeyConstraint(["run_id", "place"], targets, ondelete="CASCADE")


class ScheduleRow(Model):
    __tablename__ = "schedule"
    __table_args__ = (UniqueConstraint("sample", "job"),)

    schedule_id: Mapped[Serial]
    sample: Mapped[str] = mapped_column(ForeignKey("saved_sample.sample", ondelete="CASCADE"))
    job: Mapped[str]
    cron: Mapped[str | None]
    due_at: Mapped[datetime | None]
    after_new: Mapped[int | None]
    known: Mapped[list[str]]
    models: Mapped[list[str] | None]
    settings: Mapped[Json | None]
    checked_at: Mapped[datetime | None]
    outcome: Mapped[str | None]
    failed: Mapped[bool]


class RunInputRow(Model):
    __tablename__ = "run_input"

    digest: Mapped[str] = mapped_column(primary_key=True)
    inputs: Mapped[bytes]


class RunRow(Model):
    __tablename__ = "run"
    __table_args__ = (UniqueConstraint("schedule_id", "turn"),)

    run_id: Mapped[Serial]
    kind: Mapped[str]
    models: Mapped[list[str]]
    cuts: Mapped[Json]
    settings: Mapped[Json]
    sample: Mapped[str | None]
    digest: Mapped[str] = mapped_column(ForeignKey("run_input.digest"))
    provenance: Mapped[Json]
    version: Mapped[str]
    screening: Mapped[str]
    scan_id: Mapped[BigInt | None]
    schedule_id: Mapped[BigInt | None]
    turn: Mapped[int | None]
    created_at: Mapped[datetime]
    error: Mapped[str | None]
    format_version: Mapped[int]
    companion_id: Mapped[BigInt | None] = mapped_column(ForeignKey("run.run_id"))
    created_by: Mapped[str | None]
    cancelled_by: Mapped[str | None]


class DataSetRow(Model):
    __tablename__ = "run_data_set"

    run_id: Mapped[RunKey] = mapped_column(ForeignKey("run.run_id", ondelete="CASCADE"))
    role: Mapped[str] = mapped_column(primary_key=True)
    instrument: Mapped[str] = mapped_column(primary_key=True)
    file_ids: Mapped[list[int]] = mapped_column(ARRAY(BigInteger))


class ChunkRow(Model):
    __tablename__ = "run_piece"

    piece_id: Mapped[Serial]
    run_id: Mapped[BigInt] = mapped_column(ForeignKey("run.run_id", ondelete="CASCADE"), index=True)
    piece: Mapped[Json]
    part: Mapped[bytes | None]


class ResultRow(Model):
    __tablename__ = "run_result"

    run_id: Mapped[RunKey] = mapped_column(ForeignKey("run.run_id", ondelete="CASCADE"))
    finished_at: Mapped[datetime]
    n: Mapped[int]
    names: Mapped[list[str]]
    z_cmb: Mapped[Floats]
    mb: Mapped[Floats]
    x1: Mapped[Floats]
    c: Mapped[Floats]
    mu_z: Mapped[Floats]
    noise: Mapped[Floats]
    left_out: Mapped[list[str]]
    gain: Mapped[bool | None]
    best_family: Mapped[str | None]
    sigma: Mapped[float | None]
    threshold: Mapped[float | None]
    verdict: Mapped[str | None]
    outcome: Mapped[str | None]
    p_value: Mapped[float | None]
    monte_carlo_err: Mapped[float | None]
    gain_limit: Mapped[float | None]
    required_n: Mapped[int | None]
    attempts: Mapped[int | None]
    adjusted_p_value: Mapped[float | None]
    joint_outcome: Mapped[str | None]
    joint_family: Mapped[str | None]
    joint_verdict: Mapped[str | None]


class PowerCurveRow(Model):
    __tablename__ = "power_curve"

    run_id: Mapped[RunKey] = mapped_column(ForeignKey("run_result.run_id", ondelete="CASCADE"))
    created_by: Mapped[str]
    trials: Mapped[int]
    target_trials: Mapped[int]
    sizes: Mapped[list[int] | None]
    gains: Mapped[Floats | None]
    detections: Mapped[list[int] | None]
    threshold: Mapped[float | None]
    sigma_pred: Mapped[float | None]
    error: Mapped[str | None]


class FamilyRow(Model):
    __tablename__ = "run_family"

    run_id: Mapped[RunKey] = mapped_column(ForeignKey("run_result.run_id", ondelete="CASCADE"))
    place: Mapped[Key]
    family: Mapped[str]
    is_standard: Mapped[bool]
    candidates: Mapped[int]
    wrms: Mapped[float | None]
    wrms_err: Mapped[float | None]
    sigma_pred: Mapped[float | None]
    nested_wrms: Mapped[float | None]
    nested_wrms_err: Mapped[float | None]
    nested_delta: Mapped[float | None]
    nested_delta_err: Mapped[float | None]
    selections: Mapped[int | None]
    p_value: Mapped[float | None]
    trained: Mapped[Json | None]
    residual: Mapped[Floats | None]
    residual_spread: Mapped[Floats | None]
    nested_residual: Mapped[Floats | None]
    nested_repeats: Mapped[int | None]
    monte_carlo_err: Mapped[float | None]
    gain_limit: Mapped[float | None]
    correction: Mapped[Floats | None]
    correction_err: Mapped[Floats | None]


class ScoresRow(Model):
    __tablename__ = "run_scores"
    __table_args__ = (_build_family_foreign_key(),)

    run_id: Mapped[RunKey]
    place: Mapped[Key]
    skipped: Mapped[Key]
    first_rank: Mapped[int]
    model: Mapped[list[str]]
    reason: Mapped[list[str]]
    n: Mapped[Integers]
    wins: Mapped[Integers]
    gamma: Mapped[Reals]
    gamma_err: Mapped[Reals]
    gamma_spread: Mapped[Reals]
    sigma_int: Mapped[Reals]
    wrms: Mapped[Reals]
    wrms_err: Mapped[Reals]
    wrms_spread: Mapped[Reals]
    sigma_pred: Mapped[Reals]
    sigma_pred_err: Mapped[Reals]
    rho: Mapped[Reals]
    delta: Mapped[Reals]
    delta_err: Mapped[Reals]
    pearson: Mapped[Reals]
    status: Mapped[Integers]


class ForwardRow(Model):
    __tablename__ = "forward"

    run_id: Mapped[RunKey] = mapped_column(ForeignKey("run_result.run_id", ondelete="CASCADE"))
    digest: Mapped[str | None]
    halted: Mapped[str | None]


class PredictionRow(Model):
    __tablename__ = "prediction"
    __table_args__ = (_build_family_foreign_key(),)

    run_id: Mapped[RunKey]
    place: Mapped[Key]
    names: Mapped[list[str]]
    z_cmb: Mapped[Floats]
    mu: Mapped[Floats]
    mu_err: Mapped[Floats]
    residual: Mapped[Floats]
    noise: Mapped[Floats]
