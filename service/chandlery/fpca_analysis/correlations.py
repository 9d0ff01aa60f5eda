"""Scores against spectral indicators. Only public views are read."""

from collections.abc import Mapping, Sequence
from dataclasses import astuple, dataclass, fields

import numpy as np
from sqlalchemy import Connection, text

from chandlery.fpca.current_basis import require_basis
from chandlery.fpca.curves import TRAINING_TYPES
from chandlery.results.table import ResultTable
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.fpca.analysis.correlations import (
    Correlation,
    compute_mean_curves,
    correlate_scores,
)
from chandlery_pipelines.fpca.basis import N_SCORES, Basis

PAPER_INDICATORS = (
    *("pew_ca3945", "pew_si4130", "pew_fe4300", "pew_fe4800", "pew_s5500"),
    *("pew_si5972", "pew_si6355", "pew_o7773", "pew_ca8579"),
    *("r_si_pew", "r_ca", "1/r_sis", "r_s_si", "r_si_fe"),
)
MAX_PHASE_DAYS = 5.0
"""The largest rest-frame interval between a spectrum and B maximum."""


@dataclass(frozen=True, slots=True, eq=False)
class SurveyScores:
    basis: Basis
    names: Sequence[str]
    by_band: Mapping[str, Floats]
    """(supernova, score), with NaN where the band has no fit."""


def load_scores(conn: Connection) -> SurveyScores:
    """Load each band's scores from the preferred light curve, or else the most precise one."""
    _, basis = require_basis(conn)
    rows = conn.execute(
        text("""
            SELECT DISTINCT ON (name, band) name, band, score1, score2, score3, score4
            FROM survey.fpca_fit JOIN survey.supernova USING (supernova_id, name)
            WHERE coalesce(sn_type = ANY(:training_types), true)
            ORDER BY name, band, preferred DESC, score1_err
        """),
        {"training_types": list(TRAINING_TYPES)},
    ).all()
    names, name_indices = np.unique(np.array([row.name for row in rows]), return_inverse=True)
    by_band = {band: np.full((len(names), N_SCORES), np.nan) for band in basis.templates}
    for index, (_, band, *scores) in zip(name_indices, rows, strict=True):
        by_band[band][index] = scores
    return SurveyScores(basis, names.tolist(), by_band)


def tabulate_correlations(conn: Connection, indicators: Sequence[str] = ()) -> ResultTable:
    """Tabulate Spearman's ρ of every score with ``indicators``, by default the paper's."""
    scores = load_scores(conn)
    measured = {
        name: _load_indicator(conn, name, scores) for name in indicators or PAPER_INDICATORS
    }
    correlations = list(correlate_scores(scores.by_band, measured))
    rows = [
        (*astuple(row), row.p_value and min(row.p_value * len(correlations), 1.0))
        for row in correlations
    ]
    return ResultTable([*(field.name for field in fields(Correlation)), "p_corrected"], rows)


def tabulate_mean_curves(
    conn: Connection, indicator: str, levels: Sequence[float] = ()
) -> ResultTable:
    """Tabulate the mean light curve in each band at ``levels`` of ``indicator``."""
    scores = load_scores(conn)
    curves = compute_mean_curves(
        scores.basis, scores.by_band, _load_indicator(conn, indicator, scores), levels
    )
    rows = [
        (indicator, curve.level, curve.band, curve.n, phase, mag)
        for curve in curves
        for phase, mag in zip(curve.phase.tolist(), curve.mag.tolist(), strict=True)
    ]
    columns = ("indicator", "level", "band", "n", "phase", "mag")
    return ResultTable(columns, rows, {"phase": "d", "mag": "mag"})


def _load_indicator(conn: Connection, indicator: str, scores: SurveyScores) -> Floats:
    """Load each supernova's measurement nearest to maximum. ``1/name`` is the reciprocal."""
    name = indicator.removeprefix("1/")
    indicator_names = conn.scalars(
        text("SELECT indicator FROM survey.indicator_definition WHERE predictor")
    )
    if name not in set(indicator_names):
        raise ChandleryError(
            f"There is no indicator {name!r} that compares supernovae: "
            "see survey.indicator_definition."
        )
    rows = conn.execute(
        text("""
            SELECT DISTINCT ON (name) name, measured FROM survey.indicator
            WHERE indicator = :name AND measured IS NOT NULL
              AND phase_ok AND abs(phase) <= :max_phase
              AND spectrum_id NOT IN (SELECT spectrum_id FROM survey.vetting WHERE suspect)
            ORDER BY name, abs(phase), measured_err, measured
        """),
        {"name": name, "max_phase": MAX_PHASE_DAYS},
    )
    value_by_name = {row.name: row.measured for row in rows}
    measured = np.array([value_by_name.get(supernova, np.nan) for supernova in scores.names])
    return measured if name == indicator else 1 / np.where(measured == 0, np.nan, measured)
