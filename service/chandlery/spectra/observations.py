"""Stored spectra as they are measured: arms joined, in the rest frame, dereddened.

This module reads only the public views, so it works with collaborators' logins too.
"""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import groupby

from psycopg.errors import SerializationFailure
from sqlalchemy import Connection

from chandlery.config import SurveyConfig
from chandlery.db.bulk import fetch_rows
from chandlery_pipelines.catalog.consensus import Supernova
from chandlery_pipelines.errors import MissingInput
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.options import Flag, Frame
from chandlery_pipelines.records import Spectrum
from chandlery_pipelines.spectra.arms import Exposure, group_arms, join_arms
from chandlery_pipelines.spectra.prepare import RestSpectrum, prepare_spectrum
from chandlery_pipelines.spectra.spikes import mask_artifacts

VERSION = 3
"""Increment it when preparation, masking or joining changes, to recompute all dependent rows."""

NO_DUST_MESSAGE = "The supernova has no Galactic E(B-V)."

_CACHE_KEY = "prepared spectra"
_MAX_CACHED_PIXELS = 5_000_000


@dataclass(frozen=True, slots=True)
class Arm:
    """One stored spectrum, without its pixels."""

    spectrum_id: int
    file_name: str
    mjd: float
    flags: tuple[Flag, ...]

    def load_pixels(self, conn: Connection) -> Spectrum:
        rows = fetch_rows(
            conn,
            "SELECT wave, flux, flux_err, frame FROM survey.spectrum_data WHERE spectrum_id = :id",
            id=self.spectrum_id,
        )
        if not rows:
            # Unlike CannotDerive, this error is not stored as a result: the task is retried.
            raise SerializationFailure(f"{self.file_name} was withdrawn while being measured")
        ((wave, flux, flux_err, frame),) = rows
        return Spectrum(wave, flux, flux_err, frame=Frame(frame), flags=frozenset(self.flags))


@dataclass(frozen=True, slots=True)
class Observation:
    """One or more arms. Its id, file name and time are those of the bluest arm."""

    supernova_id: int
    supernova: Supernova
    dust: Dust
    arms: tuple[Arm, ...]

    @property
    def spectrum_id(self) -> int:
        return self.arms[0].spectrum_id

    @property
    def file_name(self) -> str:
        return self.arms[0].file_name

    @property
    def mjd(self) -> float:
        return self.arms[0].mjd

    @property
    def flags(self) -> frozenset[Flag]:
        return frozenset(flag for arm in self.arms for flag in arm.flags)

    @property
    def has_dust(self) -> bool:
        """Whether the correction for Galactic dust is possible or already applied."""
        return self.supernova.mw_ebv is not None or not self._is_reddened

    @property
    def _is_reddened(self) -> bool:
        return any(Flag.DEREDDENED not in arm.flags for arm in self.arms)

    @property
    def inputs(self) -> object:
        """The inputs of `load_spectrum`, to fingerprint. A spectrum_id's pixels never change."""
        mw_ebv = self.supernova.mw_ebv if self._is_reddened else None
        return VERSION, self.arms, self.supernova.z_helio, mw_ebv and (mw_ebv, self.dust)

    def load_spectrum(self, conn: Connection, require_dust: bool = True) -> RestSpectrum:
        """Prepare and join the arms. Unless ``require_dust``, a missing E(B-V) is taken as 0."""
        z, mw_ebv = self.supernova.z_helio, self.supernova.mw_ebv
        if z is None:
            raise MissingInput("The supernova has no heliocentric redshift.")
        if require_dust and not self.has_dust:
            raise MissingInput(NO_DUST_MESSAGE)
        cache: _SpectrumCache = conn.info.get(_CACHE_KEY) or _SpectrumCache()
        if (spectrum := cache.spectra.get(self.inputs)) is None:
            arms = [
                prepare_spectrum(arm.load_pixels(conn), z, mw_ebv or 0, self.dust)
                for arm in self.arms
            ]
            spectrum = join_arms([mask_artifacts(arm) for arm in arms])
            cache.add_spectrum(self.inputs, spectrum)
        return spectrum


class _SpectrumCache:
    def __init__(self) -> None:
        self.spectra: dict[object, RestSpectrum] = {}
        self._pixel_count = 0

    def add_spectrum(self, inputs: object, spectrum: RestSpectrum) -> None:
        self._pixel_count += len(spectrum.wave)
        if self._pixel_count <= _MAX_CACHED_PIXELS:
            self.spectra[inputs] = spectrum


@contextmanager
def cache_spectra(conn: Connection) -> Iterator[None]:
    """Within the block, load and prepare each spectrum on ``conn`` once, for all stages."""
    connection_info = conn.info  # which an invalidated connection no longer gives
    connection_info[_CACHE_KEY] = _SpectrumCache()
    try:
        yield
    finally:
        connection_info.pop(_CACHE_KEY, None)


def load_observations(
    conn: Connection, supernovae: Mapping[int, Supernova], config: SurveyConfig
) -> list[Observation]:
    # The order must not depend on when files arrived, since it breaks ties between arms.
    rows = fetch_rows(
        conn,
        """
        SELECT supernova_id, spectrum_id, file_name, instrument, mjd, flags, wave_min, wave_max
        FROM survey.spectrum_data WHERE supernova_id = ANY(:ids)
        ORDER BY supernova_id, mjd, wave_min, wave_max, file_name, spectrum_id
        """,
        ids=list(supernovae),
    )
    observations = []
    for supernova_id, group in groupby(rows, key=lambda row: row.supernova_id):
        arm_rows = list(group)
        arms = [
            Arm(row.spectrum_id, row.file_name, row.mjd, tuple(map(Flag, row.flags)))
            for row in arm_rows
        ]
        for indices in group_arms(
            [Exposure(row.instrument, row.mjd, row.wave_min, row.wave_max) for row in arm_rows]
        ):
            joined = tuple(arms[index] for index in indices)
            observations.append(
                Observation(supernova_id, supernovae[supernova_id], config.dust, joined)
            )
    return observations
