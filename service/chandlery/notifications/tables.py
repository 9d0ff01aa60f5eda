"""The tables of endpoints, notifications and their deliveries."""

from datetime import datetime

from sqlalchemy import ForeignKey, UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model, Serial


class EndpointRow(Model):
    __tablename__ = "endpoint"

    endpoint_id: Mapped[Serial]
    name: Mapped[str] = mapped_column(unique=True)
    url: Mapped[str]
    service: Mapped[str]
    events: Mapped[list[str]]
    digest_due_at: Mapped[datetime]
    digested_at: Mapped[datetime]
    digested_reading_id: Mapped[BigInt]


class NotificationRow(Model):
    __tablename__ = "notification"
    __table_args__ = (UniqueConstraint("event", "key"),)

    notification_id: Mapped[Serial]
    event: Mapped[str]
    key: Mapped[str]
    title: Mapped[str]
    body: Mapped[str]
    recorded_at: Mapped[datetime]


class DeliveryRow(Model):
    __tablename__ = "delivery"

    endpoint_id: Mapped[BigInt] = mapped_column(
        ForeignKey("endpoint.endpoint_id", ondelete="CASCADE"), primary_key=True
    )
    notification_id: Mapped[BigInt] = mapped_column(
        ForeignKey("notification.notification_id"), primary_key=True
    )
    state: Mapped[str]
    attempts: Mapped[int]
    attempted_at: Mapped[datetime | None]
    error: Mapped[str | None]
