"""The table of references."""

from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import Model


class ReferenceRow(Model):
    __tablename__ = "reference"

    digest: Mapped[str] = mapped_column(primary_key=True)
    reference: Mapped[str] = mapped_column(primary_key=True)
    origin: Mapped[str]
