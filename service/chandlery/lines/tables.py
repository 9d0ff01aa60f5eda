"""Tables of line indicators and spectral classes."""

from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model
from chandlery.work.tables import DerivationId
from chandlery_pipelines.arrays import Floats


class IndicatorSlotRow(Model):
    __tablename__ = "indicator_slot"

    layout: Mapped[str] = mapped_column(primary_key=True)
    indicator: Mapped[str] = mapped_column(primary_key=True)
    slot: Mapped[int]
    unit: Mapped[str]
    description: Mapped[str]
    phase_min: Mapped[float]
    phase_max: Mapped[float]
    predictor: Mapped[bool]


class LinesRow(Model):
    __tablename__ = "lines"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    supernova_id: Mapped[BigInt] = mapped_column(index=True)
    spectrum_id: Mapped[BigInt] = mapped_column(index=True)
    layout: Mapped[str] = mapped_column(index=True)
    measured: Mapped[Floats]
    measured_err: Mapped[Floats]
    noise_err: Mapped[Floats]
    reason_codes: Mapped[bytes]
    reasons: Mapped[list[str]]
    undetected: Mapped[list[str]]
    curated: Mapped[list[str]]
    features: Mapped[list[str]]
    outlines: Mapped[Floats]


class SpectralClassRow(Model):
    __tablename__ = "spectral_class"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    v_max_si6355: Mapped[float | None]
    v_max_si6355_err: Mapped[float | None]
    v_gradient_si6355: Mapped[float | None]
    v_gradient_si6355_err: Mapped[float | None]
    pew_si5972: Mapped[float | None]
    pew_si6355: Mapped[float | None]
    branch: Mapped[str | None]
    wang: Mapped[str | None]
    benetti: Mapped[str | None]
