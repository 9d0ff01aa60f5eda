"""Tables of the quantities derived from spectra."""

from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model
from chandlery.work.tables import DerivationId
from chandlery_pipelines.arrays import Floats


class SpectrumSummaryRow(Model):
    __tablename__ = "spectrum_summary"

    derivation_id: Mapped[DerivationId] = mapped_column(index=True)
    spectrum_id: Mapped[BigInt] = mapped_column(primary_key=True)
    supernova_id: Mapped[BigInt] = mapped_column(primary_key=True)
    joined_to: Mapped[BigInt | None]
    flags: Mapped[list[str] | None]
    phase: Mapped[float | None]
    provisional: Mapped[bool | None]
    snr: Mapped[float | None]
    estimated_errors: Mapped[bool | None]
    bv: Mapped[float | None]
    delta_bv: Mapped[float | None]


class BinnedFluxRow(Model):
    __tablename__ = "binned_flux"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    tilt_err: Mapped[float]
    c_err: Mapped[float | None]
    flux: Mapped[Floats]
    relative_err: Mapped[Floats]
    corrected: Mapped[Floats]
    color_slope: Mapped[Floats]
    scale_variance: Mapped[Floats]
