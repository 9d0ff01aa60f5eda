"""The base of the table models. Each subject declares its tables in its ``tables.py``."""

from datetime import datetime
from typing import Annotated, Any

from sqlalchemy import BigInteger, DateTime, Double, Identity, MetaData, Text
from sqlalchemy.dialects.postgresql import ARRAY, JSONB
from sqlalchemy.orm import DeclarativeBase, Mapped, mapped_column, registry

from chandlery_pipelines.arrays import Floats

Json = dict[str, Any]
BigInt = Annotated[int, mapped_column(BigInteger)]
Serial = Annotated[int, mapped_column(BigInteger, Identity(), primary_key=True)]


class Model(DeclarativeBase):
    registry = registry(
        metadata=MetaData(
            schema="store", naming_convention={"ix": "ix_%(table_name)s_%(column_0_name)s"}
        ),
        type_annotation_map={
            str: Text,
            float: Double,
            datetime: DateTime(timezone=True),
            list[str]: ARRAY(Text),
            list[int]: ARRAY(BigInteger),
            Floats: ARRAY(Double),
            Json: JSONB,
        },
    )


class DefinitionRow(Model):
    __tablename__ = "definition"

    ordinal: Mapped[int] = mapped_column(primary_key=True)
    kind: Mapped[str]
    name: Mapped[str]
