"""Tables of the runs of the distance models."""

from datetime import datetime

from sqlalchemy import ForeignKey
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Json, Model, Serial
from chandlery_pipelines.arrays import Floats


class FpcaRunRow(Model):
    __tablename__ = "fpca_run"

    run_id: Mapped[Serial]
    created_at: Mapped[datetime]
    basis: Mapped[BigInt] = mapped_column(ForeignKey("fpca_basis.basis"))
    cuts: Mapped[Json]
    color_cuts: Mapped[Floats]
    inputs: Mapped[Json]
    fingerprint: Mapped[str] = mapped_column(unique=True)
    version: Mapped[int]
    requested_at: Mapped[datetime]


class FpcaModelRow(Model):
    __tablename__ = "fpca_model"

    run_id: Mapped[BigInt] = mapped_column(
        ForeignKey("fpca_run.run_id", ondelete="CASCADE"), primary_key=True
    )
    color_cut: Mapped[float] = mapped_column(primary_key=True)
    model: Mapped[str] = mapped_column(primary_key=True)
    wrms: Mapped[float]
    sigma_pred: Mapped[float | None]
    sigma_pred_err: Mapped[float | None]
    chi2: Mapped[float]
    dof: Mapped[float]
    eta: Mapped[float | None]
    coefficients: Mapped[Floats]
    errors: Mapped[Floats]
    names: Mapped[list[str]]
    mu_z: Mapped[Floats]
    residual: Mapped[Floats]
    residual_err: Mapped[Floats]
    phase: Mapped[Floats | None]
    delta: Mapped[Floats | None]
    delta_err: Mapped[Floats | None]
