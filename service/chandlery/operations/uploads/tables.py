"""The tables of uploads and of staged files."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Json, Model


class UploadRow(Model):
    __tablename__ = "upload"

    upload_id: Mapped[str] = mapped_column(primary_key=True)
    who: Mapped[str]
    outcomes: Mapped[Json]
    received_at: Mapped[datetime]
    options: Mapped[Json]
    quick_looks: Mapped[list[str]]
    staging_id: Mapped[str | None]


class StagingRow(Model):
    __tablename__ = "staging"

    staging_id: Mapped[str] = mapped_column(primary_key=True)
    who: Mapped[str] = mapped_column(ForeignKey("person.name", ondelete="CASCADE"))
    byte_count: Mapped[BigInt]
    expires_at: Mapped[datetime]


class StagedFileRow(Model):
    """``name`` is UTF-8 in bytes, since a client can send a NUL character."""

    __tablename__ = "staged_file"

    staging_id: Mapped[str] = mapped_column(
        ForeignKey("staging.staging_id", ondelete="CASCADE"), primary_key=True
    )
    ordinal: Mapped[int] = mapped_column(primary_key=True)
    name: Mapped[bytes]
    content: Mapped[bytes]
