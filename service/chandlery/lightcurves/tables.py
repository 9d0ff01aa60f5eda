"""The tables of downloads, SALT fits, forecasts and rest-frame light curves."""

from datetime import datetime

from sqlalchemy import UniqueConstraint
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import Model, Serial
from chandlery.work.tables import DerivationId
from chandlery_pipelines.arrays import Floats


class DownloadRow(Model):
    __tablename__ = "download"
    __table_args__ = (UniqueConstraint("kind", "name"),)

    download_id: Mapped[Serial]
    kind: Mapped[str]
    name: Mapped[str]
    tried_at: Mapped[datetime | None]
    error: Mapped[str | None]


class SaltFitRow(Model):
    __tablename__ = "salt_fit"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    instrument: Mapped[str]
    dataset: Mapped[str]
    model_digest: Mapped[str]
    z_helio: Mapped[float]
    mw_ebv: Mapped[float]
    t0: Mapped[float]
    t0_err: Mapped[float]
    x0: Mapped[float]
    mb: Mapped[float]
    mb_err: Mapped[float]
    x1: Mapped[float]
    x1_err: Mapped[float]
    c: Mapped[float]
    c_err: Mapped[float]
    cov_mb_x1: Mapped[float]
    cov_mb_c: Mapped[float]
    cov_x1_c: Mapped[float]
    dm15: Mapped[float | None]
    chi2: Mapped[float]
    ndof: Mapped[int]
    provisional: Mapped[bool]
    failed_cut: Mapped[str | None]
    passes: Mapped[bool]
    preference: Mapped[Floats]
    bands: Mapped[list[str]]
    dropped_bands: Mapped[list[str]]
    noise_errors: Mapped[Floats]
    phase_reason: Mapped[str | None]
    color_reason: Mapped[str | None]
    outlier_band: Mapped[list[str]]
    outlier_mjd: Mapped[Floats]
    outlier_flux: Mapped[Floats]
    outlier_residual: Mapped[Floats]


class ForecastRow(Model):
    __tablename__ = "forecast"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    t0: Mapped[float | None]
    t0_err: Mapped[float | None]
    provisional: Mapped[bool | None]
    first_phase: Mapped[float | None]
    v_mag: Mapped[Floats | None]
    z_phase: Mapped[float | None]
    fitted_z_err: Mapped[float | None]
    ebv_assumed: Mapped[bool | None]
    x1: Mapped[float | None]
    c: Mapped[float | None]
    c_err: Mapped[float | None]
    reduced_chi2: Mapped[float | None]
    n_outliers: Mapped[int | None]
    reason: Mapped[str | None]


class RestCurveRow(Model):
    __tablename__ = "rest_curve"

    derivation_id: Mapped[DerivationId] = mapped_column(primary_key=True)
    band: Mapped[str] = mapped_column(primary_key=True)
    instrument: Mapped[str]
    dataset: Mapped[str]
    z_helio: Mapped[float]
    t0: Mapped[float]
    is_dated: Mapped[bool]
    observed_band: Mapped[list[str]]
    mjd: Mapped[Floats]
    mag: Mapped[Floats]
    mag_err: Mapped[Floats]
