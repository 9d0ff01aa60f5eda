"""The table of vetting results."""

from sqlalchemy import Index, text
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model
from chandlery.work.tables import DerivationId


class VettingRow(Model):
    __tablename__ = "vetting"
    __table_args__ = (
        Index("vetting_problem", "supernova_id", postgresql_where=text("reason IS NOT NULL")),
    )

    derivation_id: Mapped[DerivationId] = mapped_column(index=True)
    spectrum_id: Mapped[BigInt] = mapped_column(primary_key=True)
    supernova_id: Mapped[BigInt] = mapped_column(primary_key=True)
    matched_z: Mapped[float | None]
    matched_phase: Mapped[float | None]
    correlation: Mapped[float | None]
    reason: Mapped[str | None]
    accepted: Mapped[bool]
