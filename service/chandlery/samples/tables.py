"""The table of saved samples."""

from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import Json, Model


class SavedSampleRow(Model):
    __tablename__ = "saved_sample"

    sample: Mapped[str] = mapped_column(primary_key=True)
    cuts: Mapped[Json]
    saved_by: Mapped[str | None]
