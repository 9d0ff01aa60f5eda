"""How many supernovae each single change of a cut, or each missing input, would add."""

import json
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import fmean
from typing import Any

from sqlalchemy import Connection, text

from chandlery.results.table import ResultTable
from chandlery.samples.conditions import bind_cuts
from chandlery.samples.cuts import Cuts
from chandlery.samples.screening import SCREEN_SQL

_MISSING_INPUTS = {
    "no photometry": "ingest the missing photometry",
    "no redshift": "supply the missing redshifts",
    "no E(B-V)": "supply the missing Galactic E(B-V)",
    "no calibration": "ingest the missing SNANA calibration",
    "no SALT model": "add a SALT model",
    "no position": "supply the missing positions or CMB-frame redshifts",
    "disputed redshift": "resolve the disputed redshifts",
}
"""The remedy for each cut that no option can relax."""

_CUTS_THAT_BRING_REDDENING = ("no E(B-V)", "no photometry")
"""Photometry usually comes with E(B-V), or with a position at which the dust map gives it."""

_MAX_LOOKUP_FRACTION = 0.05
"""Below this fraction of the survey, screening supernovae one by one beats screening them all."""

_LIMIT_CUTS = {
    "z_min": "redshift",
    "z_max": "redshift",
    "max_color": "color",
    "max_chi2": "fit quality",
    "min_snr": "signal to noise",
    "max_delta_bv": "calibration",
}


@dataclass(frozen=True, slots=True)
class _Change:
    description: str
    added: int | None
    """None if it cannot be estimated."""
    at_most: int
    is_exact: bool


def rank_changes(conn: Connection, cuts: Cuts) -> ResultTable:
    """List the changes that would add supernovae, each made alone, the largest gain first."""
    document = json.loads(bind_cuts(conn, cuts))
    rows = conn.execute(
        text(f"""
            SELECT supernova_id, cut_order, coalesce(screened.z_cmb, z_helio) AS z, mw_ebv,
                   z_conflict, coalesce(spectrum_count, 0) AS spectrum_count,
                   CASE WHEN cut = 'redshift' AND screened.z_cmb IS NULL THEN 'no position'
                        ELSE cut END AS cut
            FROM {SCREEN_SQL} AS screened JOIN survey.supernova USING (supernova_id)
            LEFT JOIN (SELECT supernova_id, count(*) AS spectrum_count FROM survey.spectrum
                       GROUP BY supernova_id) AS spectra USING (supernova_id)
        """),
        {"cuts": json.dumps(document)},
    ).all()
    changes = [_estimate_gain(rows, cuts, cut) for cut in _MISSING_INPUTS]
    if poor_fit_ids := [row.supernova_id for row in rows if row.cut == "fit quality"]:
        # Those that pass every other cut with their present fits.
        count = _count_passing(conn, document, poor_fit_ids, len(rows), unfinished=True)
        changes.append(_Change("improve the photometry of poor fits", count, count, is_exact=False))
    # Relaxing a cut removes no member.
    failing_ids = [row.supernova_id for row in rows if row.cut is not None]
    for description, overrides in _list_relaxations(cuts, {row.cut for row in rows}):
        added = _count_passing(conn, document | overrides, failing_ids, len(rows))
        changes.append(_Change(description, added, added, is_exact=True))
    changes = sorted(
        (change for change in changes if change.at_most > 0),
        key=lambda change: -(change.at_most if change.added is None else change.added),
    )
    table = ResultTable(
        ("change", "added", "at_most", "exact"),
        [(change.description, change.added, change.at_most, change.is_exact) for change in changes],
    )
    return replace(table, notes=[_summarize_changes(changes)])


def _list_relaxations(cuts: Cuts, failed_cuts: set[str]) -> Iterator[tuple[str, dict[str, Any]]]:
    """Yield each option with the keys that it changes, unless its cut removed nothing."""
    for name, cut in _LIMIT_CUTS.items():
        if cut in failed_cuts and getattr(cuts, name) is not None:
            value = "-inf" if "min" in name else "inf"
            yield f"--{name.replace('_', '-')} {value}", {name: None}
    if cuts.spectra:
        yield f"--window {2 * cuts.window:g}", {"window": 2 * cuts.window}
    if cuts.wave_min and cuts.wave_max and "coverage" in failed_cuts:
        margin = round((cuts.wave_max - cuts.wave_min) / 10, -1)
        wave_min, wave_max = cuts.wave_min + margin, cuts.wave_max - margin
        description = f"--wave-min {wave_min:g} --wave-max {wave_max:g}"
        yield description, {"wave_min": wave_min, "wave_max": wave_max}
    for name, cut in (("exclude_types", "type"), ("exclude_flags", "flags"), ("exclude", "name")):
        if cut in failed_cuts:
            yield f"--{name.replace('_', '-')} none", {name: []}
    for name in sorted(failed_cuts & {"only", "where"}):
        yield f"drop --{name}", {name: None}


def _estimate_gain(rows: Any, cuts: Cuts, cut: str) -> _Change:
    """Apply the pass rate of supernovae that lack no input to those that lack only this one.

    Well observed supernovae pass more often, so rates are matched by log2 of the spectrum count.
    """
    rows = [row for row in rows if row.spectrum_count or not cuts.spectra]
    if cut != "no redshift":
        rows = [row for row in rows if _passes_redshift_limits(row.z, cuts)]
    candidates = [
        row
        for row in rows
        if row.cut == cut
        and (row.mw_ebv is not None or cut in _CUTS_THAT_BRING_REDDENING)
        and (not row.z_conflict or cut == "disputed redshift")
    ]

    def get_stratum(row: Any) -> int:
        return row.spectrum_count.bit_length() if cuts.spectra else 0

    outcomes = defaultdict(list)
    for row in rows:
        if row.cut is None or (row.cut_order >= 4 and row.cut not in _MISSING_INPUTS):
            outcomes[get_stratum(row)].append(row.cut is None)
    pooled = [outcome for stratum in outcomes.values() for outcome in stratum]
    added = None
    if pooled:
        added = round(sum(fmean(outcomes.get(get_stratum(row), pooled)) for row in candidates))
    return _Change(_MISSING_INPUTS[cut], added, len(candidates), is_exact=False)


def _count_passing(
    conn: Connection,
    document: dict[str, Any],
    supernova_ids: list[int],
    total_count: int,
    unfinished: bool = False,
) -> int:
    """Count those of ``supernova_ids`` that pass the cuts in ``document``."""
    # OFFSET 0 prevents flattening, so that only the listed supernovae are screened.
    barrier = "OFFSET 0" if len(supernova_ids) < _MAX_LOOKUP_FRACTION * total_count else ""
    statement = text(f"""
        SELECT count(*) FROM unnest(CAST(:ids AS bigint[])) AS id, LATERAL (
            SELECT cut FROM survey.screen(survey.cuts_from(CAST(:cuts AS jsonb)), :unfinished)
            WHERE supernova_id = id {barrier}) AS screened
        WHERE cut IS NULL
    """)
    parameters = {"ids": supernova_ids, "cuts": json.dumps(document), "unfinished": unfinished}
    return conn.execute(statement, parameters).scalar_one()


def _passes_redshift_limits(z: float | None, cuts: Cuts) -> bool:
    if z is None or z <= max(cuts.z_min or 0, 0):
        return False
    return cuts.z_max is None or z <= cuts.z_max


def _summarize_changes(changes: list[_Change]) -> str:
    def describe_change(change: _Change) -> str:
        if change.is_exact:
            return f"{change.description} (+{change.at_most:,})"
        if change.added == change.at_most:
            return f"{change.description} (up to +{change.at_most:,})"
        estimate = "" if change.added is None else f"about +{change.added:,}, "
        return f"{change.description} ({estimate}at most +{change.at_most:,})"

    if not changes:
        return "No single change of a cut or an input would add a supernova."
    best, *others = map(describe_change, changes[:3])
    runners_up = f" Next: {'; '.join(others)}." if others else ""
    return f"The one change that would add most: {best}.{runners_up}"
