"""The survey's rest-frame light curves, as input to FPCA."""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from itertools import groupby

from sqlalchemy import Connection

from chandlery.db.bulk import fetch_rows
from chandlery_pipelines.catalog.consensus import ORDINARY_TYPES
from chandlery_pipelines.fpca.curves import BandCurve

TRAINING_TYPES = (*ORDINARY_TYPES, "Ia-91bg")
"""The types whose light curves form one sequence. These and untyped supernovae are used for
training, and in the comparisons with spectra."""


@dataclass(frozen=True, slots=True, eq=False)
class RestCurves:
    """The bands of one light curve."""

    supernova_id: int
    instrument: str
    dataset: str
    has_training_type: bool
    """Whether the supernova is untyped or has one of ``TRAINING_TYPES``."""
    bands: Sequence[BandCurve]


def load_curves(conn: Connection, supernova_ids: Collection[int]) -> Iterator[RestCurves]:
    rows = fetch_rows(
        conn,
        """
        SELECT supernova_id, instrument, dataset,
               coalesce(sn_type = ANY(:training_types), true) AS has_training_type,
               name, band, curve.z_helio, t0, mjd, mag, mag_err
        FROM store.rest_curve AS curve
        JOIN store.derivation USING (derivation_id)
        JOIN store.supernova USING (supernova_id)
        WHERE supernova_id = ANY(:supernova_ids)
        ORDER BY derivation_id, strpos('BVRI', band)
        """,
        supernova_ids=list(supernova_ids),
        training_types=list(TRAINING_TYPES),
    )
    for (supernova_id, instrument, dataset, has_training_type), band_rows in groupby(
        rows, lambda row: row[:4]
    ):
        yield RestCurves(
            supernova_id,
            instrument,
            dataset,
            has_training_type,
            [BandCurve(*row[4:]) for row in band_rows],
        )
