"""The table of asynchronous queries."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import Json, Model


class TapJobRow(Model):
    __tablename__ = "tap_job"

    job_id: Mapped[str] = mapped_column(primary_key=True)
    user_name: Mapped[str] = mapped_column(ForeignKey("person.name", ondelete="CASCADE"))
    parameters: Mapped[Json]
    phase: Mapped[str]
    created_at: Mapped[datetime]
    expires_at: Mapped[datetime]
    started_at: Mapped[datetime | None]
    ended_at: Mapped[datetime | None]
    access_version: Mapped[UUID | None]
    attempts: Mapped[int]
    lease_id: Mapped[UUID | None]
    lease_expires_at: Mapped[datetime | None]
    error: Mapped[str | None]
    media_type: Mapped[str | None]
    result: Mapped[bytes | None]
