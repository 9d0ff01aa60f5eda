"""Tables of users and their credentials."""

from datetime import datetime
from uuid import UUID

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import Model


class PersonRow(Model):
    __tablename__ = "person"

    name: Mapped[str] = mapped_column(primary_key=True)
    role: Mapped[str]
    verifier: Mapped[str | None]
    added_at: Mapped[datetime]
    access_version: Mapped[UUID]


class TokenRow(Model):
    __tablename__ = "token"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    name: Mapped[str] = mapped_column(ForeignKey("person.name", ondelete="CASCADE"))
    expires_at: Mapped[datetime | None]


class WebSessionRow(Model):
    __tablename__ = "web_session"

    sha256: Mapped[str] = mapped_column(primary_key=True)
    token_sha256: Mapped[str] = mapped_column(ForeignKey("token.sha256", ondelete="CASCADE"))
    expires_at: Mapped[datetime]


class ConsoleRow(Model):
    """``password`` is the secret from which the password of each console login is derived."""

    __tablename__ = "console"

    only_row: Mapped[bool] = mapped_column(primary_key=True)
    password: Mapped[str]


class ConsoleQueryRow(Model):
    __tablename__ = "console_query"
    __table_args__ = (UniqueConstraint("who", "sha256"),)

    query_id: Mapped[str] = mapped_column(primary_key=True)
    who: Mapped[str] = mapped_column(ForeignKey("person.name", ondelete="CASCADE"))
    sha256: Mapped[str]
    statement: Mapped[str]
    submitted_at: Mapped[datetime]
