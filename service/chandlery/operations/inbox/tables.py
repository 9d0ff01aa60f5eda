"""The tables that track the inbox's files."""

from datetime import datetime

from sqlalchemy import ForeignKey, LargeBinary
from sqlalchemy.dialects.postgresql import ARRAY
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model, Serial


class InboxRow(Model):
    __tablename__ = "inbox"

    path: Mapped[bytes] = mapped_column(primary_key=True)
    signature: Mapped[str]
    unchanged_since: Mapped[datetime]
    attempts: Mapped[int]
    taken_from: Mapped[bytes | None]
    file_id: Mapped[BigInt | None] = mapped_column(ForeignKey("file.file_id"))
    added_file_ids: Mapped[list[int]]
    manifest_id: Mapped[BigInt | None]
    is_continuation: Mapped[bool]
    is_modified: Mapped[bool]


class InboxManifestRow(Model):
    __tablename__ = "inbox_manifest"

    manifest_id: Mapped[Serial]
    path: Mapped[bytes]
    content: Mapped[bytes]
    awaited_paths: Mapped[list[bytes]] = mapped_column(ARRAY(LargeBinary))
    received_at: Mapped[datetime]
