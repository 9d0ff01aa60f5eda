"""Selection of the current spectra: those neither rejected nor superseded by a new reduction."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property

from sqlalchemy import Connection, text

from chandlery.db.bulk import fetch_rows
from chandlery_pipelines.names import make_instrument_key
from chandlery_pipelines.readers.common.file_names import Reduction, parse_reduction

_TIME_TOLERANCE_DAYS = 1e-4
_MIN_JOINT_OVERLAP = 0.8
_MIN_REVISED_OVERLAP = 0.5


@dataclass(frozen=True)
class _StoredSpectrum:
    spectrum_id: int
    supernova_id: int
    file_id: int
    file_name: str
    instrument: str
    mjd: float
    wave_min: float
    wave_max: float

    @cached_property
    def reduction(self) -> Reduction:
        return parse_reduction(self.file_name)


def update_current_spectra(conn: Connection, keys: Sequence[str]) -> list[str]:
    """Recompute ``is_current`` for the spectra of ``keys``, and describe those superseded."""
    query = """
        SELECT spectrum_id, supernova_id, file_id, file_name, coalesce(instrument, ''), mjd,
               wave_min, wave_max
        FROM store.spectrum JOIN store.reading USING (reading_id) JOIN store.alias USING (name_key)
        WHERE name_key = ANY(:keys) AND reading.is_current ORDER BY supernova_id, mjd
    """
    spectra = [_StoredSpectrum(*row) for row in fetch_rows(conn, query, keys=list(keys))]
    successions = {
        old.spectrum_id: f"{new.file_name} is a new reduction of {old.file_name}"
        for group in _group_by_time(spectra)
        for old, new in _iter_successions(group)
    }
    current_ids = {spectrum.spectrum_id for spectrum in spectra} - successions.keys()
    changed_ids = conn.scalars(
        text("""
            UPDATE store.spectrum SET is_current = NOT is_current
            WHERE name_key = ANY(:keys) AND is_current <> (
                spectrum_id IN (SELECT unnest(CAST(:current_ids AS bigint[])))
                AND spectrum_id NOT IN (
                    SELECT spectrum_id FROM store.spectrum_curation WHERE action = 'reject'))
            RETURNING spectrum_id
        """),
        {"keys": keys, "current_ids": list(current_ids)},
    )
    return [
        f"{successions[id_]}, and supersedes it."
        for id_ in sorted(changed_ids)
        if id_ in successions
    ]


def _group_by_time(spectra: Sequence[_StoredSpectrum]) -> list[list[_StoredSpectrum]]:
    """Group ``spectra``, which are sorted by supernova and time, and omit groups of one."""
    groups: list[list[_StoredSpectrum]] = []
    for previous, spectrum in zip([None, *spectra], spectra, strict=False):
        if (
            previous is None
            or previous.supernova_id != spectrum.supernova_id
            or spectrum.mjd - previous.mjd >= _TIME_TOLERANCE_DAYS
        ):
            groups.append([])
        groups[-1].append(spectrum)
    return [group for group in groups if len(group) > 1]


def _iter_successions(
    spectra: Sequence[_StoredSpectrum],
) -> Iterator[tuple[_StoredSpectrum, _StoredSpectrum]]:
    """Yield each of these simultaneous ``spectra`` that is superseded, with its successor.

    File names order the reductions that share a stem. Otherwise the later file is the later one.
    """
    last_file_ids: dict[str, int] = defaultdict(int)
    for spectrum in spectra:
        stem = spectrum.reduction.stem
        last_file_ids[stem] = max(last_file_ids[stem], spectrum.file_id)
    latest_first = sorted(
        spectra,
        key=lambda s: (last_file_ids[s.reduction.stem], s.reduction.revision, s.file_id),
        reverse=True,
    )
    for index, old in enumerate(latest_first):
        if new := next((new for new in latest_first[:index] if _is_same_exposure(old, new)), None):
            yield old, new


def _is_same_exposure(old: _StoredSpectrum, new: _StoredSpectrum) -> bool:
    if old.file_id == new.file_id or (
        make_instrument_key(old.instrument) != make_instrument_key(new.instrument)
    ):
        return False
    overlap = min(old.wave_max, new.wave_max) - max(old.wave_min, new.wave_min)
    has_same_stem = old.reduction.stem == new.reduction.stem
    if has_same_stem and old.reduction.revision != new.reduction.revision:
        # A new reduction may be trimmed, or join two arms.
        return overlap > _MIN_REVISED_OVERLAP * (old.wave_max - old.wave_min)
    joint_range = max(old.wave_max, new.wave_max) - min(old.wave_min, new.wave_min)
    # A whole MJD or JD is a date, which does not distinguish the exposures of a night.
    is_date = (2 * new.mjd).is_integer()
    return overlap > _MIN_JOINT_OVERLAP * joint_range and (has_same_stem or not is_date)
