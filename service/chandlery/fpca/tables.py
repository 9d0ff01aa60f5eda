"""Tables of FPCA bases and of the fits made with them."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model, Serial
from chandlery.work.tables import DerivationId
from chandlery_pipelines.arrays import Floats


class BasisRow(Model):
    __tablename__ = "fpca_basis"

    basis: Mapped[Serial]
    kind: Mapped[str]
    published: Mapped[bool]
    definition: Mapped[str]
    created_at: Mapped[datetime]


class ChoiceRow(Model):
    __tablename__ = "fpca_choice"

    only_row: Mapped[bool] = mapped_column(primary_key=True)
    basis: Mapped[BigInt] = mapped_column(ForeignKey("fpca_basis.basis"))
    automatic: Mapped[bool]
    scored_up_to: Mapped[BigInt]
    checked_up_to: Mapped[BigInt]
    n_trainable: Mapped[int]
    is_upgrading: Mapped[bool]


class TemplateRow(Model):
    __tablename__ = "fpca_template"

    basis: Mapped[BigInt] = mapped_column(ForeignKey("fpca_basis.basis"), primary_key=True)
    band: Mapped[str] = mapped_column(primary_key=True)
    n_curves: Mapped[int]
    scatter: Mapped[float]
    roughness_penalty: Mapped[float | None]
    nuclear_penalty: Mapped[float | None]
    score_mean: Mapped[Floats]
    score_sd: Mapped[Floats]
    roughness: Mapped[Floats]
    phase: Mapped[Floats]
    mean: Mapped[Floats]
    component1: Mapped[Floats]
    component2: Mapped[Floats]
    component3: Mapped[Floats]
    component4: Mapped[Floats]


class FpcaLightCurveRow(Model):
    __tablename__ = "fpca_light_curve"
    __table_args__ = (Index(None, "derivation_id", postgresql_where=text("trainable")),)

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    instrument: Mapped[str]
    dataset: Mapped[str]
    trainable: Mapped[bool]
    n_bands: Mapped[int]
    color_err: Mapped[float | None]


class FpcaFitRow(Model):
    __tablename__ = "fpca_fit"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    band: Mapped[str] = mapped_column(primary_key=True)
    basis: Mapped[BigInt]
    t_peak: Mapped[float]
    m_peak: Mapped[float]
    scores: Mapped[Floats]
    covariance: Mapped[Floats]
    dm15: Mapped[float]
    dm15_err: Mapped[float]
    chi2: Mapped[float]
    ndof: Mapped[int]
    n_outliers: Mapped[int]


class CmagicRow(Model):
    __tablename__ = "cmagic"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    color: Mapped[float]
    slope: Mapped[float | None]
    slope_err: Mapped[float | None]
    b_bv: Mapped[float | None]
    b_bv_err: Mapped[float | None]
    chi2: Mapped[float | None]
    n_points: Mapped[int | None]
    reason: Mapped[str | None]
    phase: Mapped[Floats]
    b: Mapped[Floats]
    b_err: Mapped[Floats]
    v: Mapped[Floats]
    v_err: Mapped[Floats]
