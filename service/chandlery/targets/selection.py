"""Selection of the supernovae that a spectrum taken now would add to a sample."""

import time
from collections.abc import Mapping
from typing import Any

from sqlalchemy import Connection, text

from chandlery.samples.conditions import bind_cuts
from chandlery.samples.resolution import resolve_cuts
from chandlery.targets.target import Target
from chandlery_pipelines.errors import ChandleryError

_UNIX_EPOCH_MJD = 40587
_TARGETS_QUERY = text("""
    SELECT target.*, z_cmb, z_phase, z_phase_err, c, reduced_chi2, first_mjd, last_mjd, last_mag,
           last_band, forecast.reason AS forecast_reason, spectra.*,
           EXISTS (SELECT FROM survey.salt_fit WHERE supernova_id = target.supernova_id)
               AS has_salt_fit
    FROM survey.targets(survey.cuts_from(CAST(:cuts AS jsonb)), :mjd, :ahead, everyone => true)
             AS target
    JOIN survey.supernova USING (supernova_id)
    JOIN survey.forecast USING (supernova_id),
    LATERAL (
        SELECT count(*) FILTER (WHERE abs(phase - :age) <= :window) AS window_spectrum_count,
               max(mjd) AS last_spectrum_mjd
        FROM survey.spectrum WHERE supernova_id = target.supernova_id AND joined_to IS NULL
    ) AS spectra
""")


def get_current_mjd() -> float:
    return _UNIX_EPOCH_MJD + time.time() / 86400


def find_live_supernovae(
    conn: Connection,
    mjd: float,
    cuts: Mapping[str, Any] | None = None,
    saved: str | None = None,
    ahead: float | None = None,
) -> list[Target]:
    """Find the supernovae in or near the age window of ``cuts`` and ``saved``, needed or not.

    Without either, use every saved sample that requires spectra, or the default cuts if no sample
    is saved. ``ahead`` is in days.
    """
    if ahead is not None and not ahead >= 0:
        raise ChandleryError(f"ahead is a number of days and cannot be negative; got {ahead:g}.")
    saved_samples = conn.scalars(text("SELECT sample FROM survey.saved_sample")).all()
    targets = []
    for sample in [saved] if saved or cuts or not saved_samples else saved_samples:
        sample_cuts = resolve_cuts(conn, cuts or {}, sample)
        if not sample_cuts.spectra:
            continue
        parameters = {
            "cuts": bind_cuts(conn, sample_cuts),
            "age": sample_cuts.age,
            "window": sample_cuts.window,
            "mjd": mjd,
            "ahead": ahead,
        }
        rows = conn.execute(_TARGETS_QUERY, parameters).mappings()
        targets += [Target(sample, sample_cuts, mjd, **row) for row in rows]
    return targets


def find_opening_windows(
    conn: Connection, within_days: float = 1.0, mjd: float | None = None
) -> list[Target]:
    """Find the dated targets away from the Sun whose window is open or opens ``within_days``."""
    mjd = get_current_mjd() if mjd is None else mjd
    return [
        target
        for target in find_live_supernovae(conn, mjd, ahead=within_days)
        if target.needed
        and target.nights_left
        and (target.opens_in or 0) <= within_days
        and target.observable is not False
    ]
