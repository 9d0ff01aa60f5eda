"""The tables of supernovae, aliases and claims."""

from datetime import datetime

from sqlalchemy import ForeignKey, Index, text
from sqlalchemy.orm import Mapped, mapped_column

from chandlery.db.models import BigInt, Model, Serial


class _Properties:
    name: Mapped[str]
    ra: Mapped[float | None]
    dec: Mapped[float | None] = mapped_column(index=True)
    z_helio: Mapped[float | None]
    z_cmb: Mapped[float | None]
    z_err: Mapped[float | None]
    mw_ebv: Mapped[float | None]
    sn_type: Mapped[str | None]
    v_pec: Mapped[float | None]
    v_pec_err: Mapped[float | None]
    host_log_mass: Mapped[float | None]


class ClaimRow(_Properties, Model):
    __tablename__ = "claim"

    claim_id: Mapped[Serial]
    reading_id: Mapped[BigInt | None] = mapped_column(ForeignKey("reading.reading_id"), index=True)
    curation_id: Mapped[BigInt | None] = mapped_column(ForeignKey("curation.curation_id"))
    aliases: Mapped[list[str]]
    name_keys: Mapped[list[str]]
    mw_ebv_err: Mapped[float | None]
    z_decimals: Mapped[int | None]


class FileVersionRow(Model):
    """A file that is a later version of the table in ``first_file_id``."""

    __tablename__ = "file_version"

    file_id: Mapped[BigInt] = mapped_column(ForeignKey("file.file_id"), primary_key=True)
    first_file_id: Mapped[BigInt]


class MentionRow(Model):
    __tablename__ = "mention"

    name_key: Mapped[str] = mapped_column(primary_key=True)
    claim_id: Mapped[BigInt] = mapped_column(ForeignKey("claim.claim_id"), primary_key=True)


class SupernovaRow(_Properties, Model):
    __tablename__ = "supernova"
    __table_args__ = (
        Index("ix_supernova_last_detection", text("last_detection DESC NULLS LAST"), "name"),
    )

    supernova_id: Mapped[Serial]
    name: Mapped[str] = mapped_column(index=True)
    z_conflict: Mapped[bool]
    conflicts: Mapped[list[str]]
    last_detection: Mapped[float | None]
    point_count: Mapped[int]
    first_seen: Mapped[datetime]


class AliasRow(Model):
    __tablename__ = "alias"

    name_key: Mapped[str] = mapped_column(primary_key=True)
    alias: Mapped[str]
    supernova_id: Mapped[BigInt] = mapped_column(
        ForeignKey("supernova.supernova_id", ondelete="CASCADE"), index=True
    )


class DustMapRow(Model):
    __tablename__ = "dust_map"

    pole: Mapped[str] = mapped_column(primary_key=True)
    header: Mapped[str]


class DustMapPixelsRow(Model):
    __tablename__ = "dust_map_row"

    pole: Mapped[str] = mapped_column(ForeignKey("dust_map.pole"), primary_key=True)
    row_index: Mapped[int] = mapped_column(primary_key=True)
    pixels: Mapped[bytes]


class DustLookupRow(Model):
    __tablename__ = "dust_lookup"

    ra: Mapped[float] = mapped_column(primary_key=True)
    dec: Mapped[float] = mapped_column(primary_key=True)
    mw_ebv: Mapped[float]
