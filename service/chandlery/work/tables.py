"""Tables of the task queue, of derivations and of survey-wide settings."""

from datetime import datetime
from typing import Annotated

from sqlalchemy import BigInteger, ForeignKey, Index, UniqueConstraint, text
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model, Serial

DerivationId = Annotated[
    int, mapped_column(BigInteger, ForeignKey("derivation.derivation_id", ondelete="CASCADE"))
]
"""The column by which a derived row belongs to its derivation. Index it, or make it the key."""


class WorkRow(Model):
    __tablename__ = "work"
    __table_args__ = (Index("work_claim_order", "kind", "attempts", "enqueued_at", "target_id"),)

    kind: Mapped[str] = mapped_column(primary_key=True)
    target_id: Mapped[BigInt] = mapped_column(primary_key=True)
    generation: Mapped[BigInt]
    enqueued_at: Mapped[datetime]
    attempts: Mapped[int]
    not_before: Mapped[datetime]
    session_key: Mapped[BigInt | None]
    claimed_at: Mapped[datetime | None]
    error: Mapped[str | None]


class HeartbeatRow(Model):
    __tablename__ = "heartbeat"

    session_key: Mapped[BigInt] = mapped_column(primary_key=True)
    program: Mapped[str]
    process: Mapped[str]
    sent_at: Mapped[datetime]
    active_at: Mapped[datetime]
    progressed_at: Mapped[datetime | None]


class PeriodicJobRow(Model):
    __tablename__ = "periodic_job"

    name: Mapped[str] = mapped_column(primary_key=True)
    started_at: Mapped[datetime]


class DerivationRow(Model):
    __tablename__ = "derivation"
    __table_args__ = (
        UniqueConstraint("supernova_id", "stage", "key"),
        Index("derivation_problem", "supernova_id", postgresql_where=text("reason IS NOT NULL")),
    )

    derivation_id: Mapped[Serial]
    supernova_id: Mapped[BigInt] = mapped_column(
        ForeignKey("supernova.supernova_id", ondelete="CASCADE")
    )
    stage: Mapped[str]
    key: Mapped[str]
    fingerprint: Mapped[str]
    subject: Mapped[str | None]
    state: Mapped[str]
    reason: Mapped[str | None]
    derived_at: Mapped[datetime]


class ConfigRow(Model):
    __tablename__ = "config"

    key: Mapped[str] = mapped_column(primary_key=True)
    setting: Mapped[str]
