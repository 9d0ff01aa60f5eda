"""Tables of files and of what was read from them."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Json, Model, Serial
from chandlery_pipelines.arrays import Floats

_READING = "reading.reading_id"


class FileRow(Model):
    __tablename__ = "file"

    file_id: Mapped[Serial]
    sha256: Mapped[str] = mapped_column(unique=True)
    length: Mapped[BigInt]
    zstd: Mapped[bytes]


class ReadingRow(Model):
    __tablename__ = "reading"
    __table_args__ = (
        Index("one_current_reading", "file_id", unique=True, postgresql_where=text("is_current")),
        Index("refused_reading", "reading_id", postgresql_where=text("refusal IS NOT NULL")),
        Index("catalog_reading", "file_id", postgresql_where=text("format = 'catalog'")),
    )

    reading_id: Mapped[Serial]
    file_id: Mapped[BigInt] = mapped_column(ForeignKey("file.file_id"), index=True)
    file_name: Mapped[str] = mapped_column(index=True)
    options: Mapped[Json]
    option_scopes: Mapped[Json]
    needs_calibration: Mapped[bool]
    format: Mapped[str | None]
    description: Mapped[str | None]
    reader_version: Mapped[int]
    refusal: Mapped[str | None]
    is_current: Mapped[bool]
    read_at: Mapped[datetime]


class RevisedFileRow(Model):
    __tablename__ = "revised_file"

    file_id: Mapped[BigInt] = mapped_column(ForeignKey("file.file_id"), primary_key=True)


class SpectrumRow(Model):
    __tablename__ = "spectrum"

    spectrum_id: Mapped[Serial]
    reading_id: Mapped[BigInt] = mapped_column(ForeignKey(_READING), index=True)
    part: Mapped[int]
    name_key: Mapped[str] = mapped_column(index=True)
    instrument: Mapped[str | None]
    mjd: Mapped[float]
    frame: Mapped[str]
    flags: Mapped[list[str]]
    wave_min: Mapped[float]
    wave_max: Mapped[float]
    wave: Mapped[Floats]
    flux: Mapped[Floats]
    flux_err: Mapped[Floats | None]
    is_current: Mapped[bool]


class LightCurveRow(Model):
    __tablename__ = "light_curve"

    light_curve_id: Mapped[Serial]
    reading_id: Mapped[BigInt] = mapped_column(ForeignKey(_READING), index=True)
    name_key: Mapped[str] = mapped_column(index=True)
    instrument: Mapped[str]
    dataset: Mapped[str]
    bare_bands: Mapped[list[str]]
    refused_bands: Mapped[list[str]]


class PointRow(Model):
    __tablename__ = "point"

    light_curve_id: Mapped[BigInt] = mapped_column(primary_key=True)
    line: Mapped[int] = mapped_column(primary_key=True)
    band: Mapped[str]
    mjd: Mapped[float]
    flux: Mapped[float]
    flux_err: Mapped[float | None]
    mag_system: Mapped[str | None]
    is_limit: Mapped[bool]
    is_current: Mapped[bool]


class IgnoredPointRow(Model):
    __tablename__ = "ignored_point"

    ignored_point_id: Mapped[Serial]
    reading_id: Mapped[BigInt] = mapped_column(ForeignKey(_READING))
    name_key: Mapped[str]
    instrument: Mapped[str]
    dataset: Mapped[str]
    band: Mapped[str]
    mjd: Mapped[float]
    flux: Mapped[float]


class BandRow(Model):
    __tablename__ = "band"

    band_id: Mapped[Serial]
    reading_id: Mapped[BigInt | None] = mapped_column(ForeignKey(_READING), index=True)
    name: Mapped[str]
    code: Mapped[str | None]
    wave: Mapped[Floats]
    throughput: Mapped[Floats]
    usual_system: Mapped[str | None]
    ab_offsets: Mapped[Json]


class StandardRow(Model):
    __tablename__ = "standard"

    standard_id: Mapped[Serial]
    reading_id: Mapped[BigInt | None] = mapped_column(ForeignKey(_READING))
    system: Mapped[str]
    wave: Mapped[Floats]
    flux: Mapped[Floats]


class PublishedRow(Model):
    __tablename__ = "published"

    published_id: Mapped[Serial]
    reading_id: Mapped[BigInt] = mapped_column(ForeignKey(_READING))
    name_key: Mapped[str] = mapped_column(index=True)
    quantity: Mapped[str]
    measured: Mapped[float | None]
    measured_err: Mapped[float | None]
    label: Mapped[str | None]
    phase: Mapped[float | None]
    origin: Mapped[str | None]


class SaltModelRow(Model):
    __tablename__ = "salt_model"

    model_id: Mapped[Serial]
    reading_id: Mapped[BigInt | None] = mapped_column(ForeignKey("reading.reading_id"))
    name: Mapped[str]
    kind: Mapped[str]
    digest: Mapped[str]
    npz: Mapped[bytes]
    chosen_at: Mapped[datetime | None]
