"""Tables of the values before an upgrade, and of those that it changed."""

from datetime import datetime

from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import Json, Model, Serial


class UpgradeBaselineRow(Model):
    __tablename__ = "upgrade_baseline"

    kind: Mapped[str] = mapped_column(primary_key=True)
    key: Mapped[str] = mapped_column(primary_key=True)
    subject: Mapped[str]
    quantities: Mapped[Json]


class UpgradeChangeRow(Model):
    __tablename__ = "upgrade_change"

    change_id: Mapped[Serial]
    upgraded_at: Mapped[datetime]
    kind: Mapped[str]
    subject: Mapped[str]
    quantity: Mapped[str | None]
    old_value: Mapped[str | None]
    new_value: Mapped[str | None]
    reason: Mapped[str | None]
