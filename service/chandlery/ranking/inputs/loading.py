"""Loading a sample's arrays from the public views, in a constant number of queries."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from sqlalchemy import Connection, text

from chandlery.db.bulk import fetch_rows
from chandlery.ranking.inputs.columns import build_user_predictor, load_survey_predictors
from chandlery.ranking.inputs.requirements import FPCA_COLUMNS, SURVEY_COLUMNS, InputRequirements
from chandlery.samples.conditions import bind_cuts
from chandlery.samples.cuts import Cuts
from chandlery.samples.screening import screen_supernovae
from chandlery.samples.user_columns import load_user_columns
from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import ChandleryError
from chandlery_pipelines.ranking.models import MASS_STEP, SALT, SHAPE, SPECTRUM, suggest_predictors
from chandlery_pipelines.ranking.sample import Predictor, Sample, SampleSpectra, ShapeScores
from chandlery_pipelines.spectra.grid import N_BINS

type _FpcaFits = dict[tuple[str, str], Any]
"""Rows of ``survey.fpca_fit``, by supernova name and band."""

_SUPERNOVA_COLUMNS = ("z_cmb", "mb", "x1", "c", "z_err", "v_pec", "v_pec_err", "host_log_mass")


@dataclass(frozen=True, slots=True)
class SampleMember:
    supernova_id: int
    name: str
    spectrum_ids: Sequence[int]


def load_members(conn: Connection, cuts: Cuts) -> tuple[list[SampleMember], str]:
    """Return the supernovae that pass ``cuts``, and a summary of how many each cut removed."""
    table = screen_supernovae(conn, cuts).members
    rows = zip(table["supernova_id"], table["name"], table["spectrum_ids"], strict=True)
    members = [SampleMember(id_, name, spectrum_ids or ()) for id_, name, spectrum_ids in rows]
    return members, table.notes[0]


def find_member(conn: Connection, cuts: Cuts, supernova_id: int) -> SampleMember | None:
    """Return the supernova if it passes ``cuts``, without screening the others."""
    query = text("""
        SELECT * FROM survey.screen(survey.cuts_from(CAST(:cuts AS jsonb)), only_id => :id)
        WHERE cut IS NULL
    """)
    row = conn.execute(query, {"cuts": bind_cuts(conn, cuts), "id": supernova_id}).first()
    return SampleMember(supernova_id, row.name, row.spectrum_ids or ()) if row else None


def load_screened_sample(
    conn: Connection, cuts: Cuts, requirements: InputRequirements
) -> tuple[Sample, str]:
    """Return the sample that passes ``cuts`` and the screening summary. Reject an empty sample."""
    members, screening = load_members(conn, cuts)
    sample = load_sample(conn, members, cuts, requirements)
    require_members(members, screening)
    return sample, screening


def require_members(members: Sequence[SampleMember], screening: str) -> None:
    if not members:
        raise ChandleryError(
            f"The sample is empty. {screening}\n"
            "`chandlery sample --changes` says what would add most, and `chandlery problems` "
            "lists what is waiting for more input, such as a SALT model."
        )


def load_sample(
    conn: Connection, members: Sequence[SampleMember], cuts: Cuts, requirements: InputRequirements
) -> Sample:
    """Load the arrays of ``members``, which must come from the same snapshot ``conn``."""
    rows = fetch_rows(
        conn,
        """
        SELECT supernova.name, z_cmb, mb, x1, c, z_err, v_pec, v_pec_err, host_log_mass,
               ARRAY[mb_err ^ 2, cov_mb_x1, cov_mb_c,
                     cov_mb_x1, x1_err ^ 2, cov_x1_c,
                     cov_mb_c, cov_x1_c, c_err ^ 2] AS covariance
        FROM survey.supernova JOIN survey.salt_fit USING (supernova_id)
        WHERE preferred AND supernova_id = ANY(CAST(:ids AS bigint[]))
        """,
        ids=[member.supernova_id for member in members],
    )
    names = [row.name for row in rows]
    spectrum_ids = [id_ for member in members for id_ in member.spectrum_ids]
    scalar_columns, shape = _stack_columns(rows, *_SUPERNOVA_COLUMNS), None
    user_columns = load_user_columns(conn, cuts)
    if "host_log_mass" in user_columns:
        host_masses = build_user_predictor("host_log_mass", names, user_columns)
        scalar_columns["host_log_mass"] = host_masses.measured
    requirements = requirements.assign_user_columns(user_columns)
    predictors = load_survey_predictors(conn, names, requirements.survey_columns)
    predictors += [
        build_user_predictor(column, names, user_columns) for column in requirements.user_columns
    ]
    if requirements.indicators:
        indicators = resolve_indicators(conn, requirements, user_columns)
        predictors += _load_indicators(conn, names, spectrum_ids, indicators)
    if requirements.fpca:
        roughness, fits = _load_roughness(conn), _load_fpca_fits(conn, names, requirements)
        predictors += [
            _build_fpca_predictor(column, names, fits) for column in requirements.fpca_columns
        ]
        shape = _build_shape_scores(names, fits, roughness) if requirements.shape else None
    return Sample(
        names=np.array(names),
        **scalar_columns,
        covariance=np.reshape([row.covariance for row in rows], (-1, 3, 3)),
        spectra=_load_spectra(conn, spectrum_ids, cuts) if requirements.binned_spectra else None,
        predictors=tuple(predictors),
        shape=shape,
    ).sort_by_name()


def _stack_columns(rows: Sequence[Any], *columns: str) -> dict[str, Any]:
    return {name: np.array([getattr(row, name) for row in rows], dtype=float) for name in columns}


def _load_spectra(conn: Connection, spectrum_ids: list[int], cuts: Cuts) -> SampleSpectra:
    if cuts.wave_min is None or cuts.wave_max is None:
        raise ChandleryError(
            "Flux ratios and spectrum need a wavelength range: give wave_min and wave_max."
        )
    rows = fetch_rows(
        conn,
        """
        SELECT name, phase, flux, corrected, relative_err, tilt_err, scale_variance,
               CASE WHEN row_number() OVER () = 1 THEN color_slope END AS color_slope
        FROM survey.binned_flux WHERE spectrum_id = ANY(CAST(:ids AS bigint[]))
        """,
        ids=spectrum_ids,
    )
    return SampleSpectra(
        owner=np.array([row.name for row in rows]),
        **_stack_columns(rows, "phase", "flux", "corrected", "relative_err", "tilt_err"),
        **_stack_columns(rows, "scale_variance"),
        color_slope=rows[0].color_slope if rows else np.full(N_BINS, np.nan),
        age=cuts.age,
        wave_range=(cuts.wave_min, cuts.wave_max),
    )


def _load_indicators(
    conn: Connection, names: list[str], spectrum_ids: list[int], indicators: list[str]
) -> list[Predictor]:
    rows = fetch_rows(
        conn,
        """
        SELECT indicator, array_agg(name) AS owner, array_agg(measured) AS measured,
               array_agg(measured_err) AS err, array_agg(noise_err) AS noise_err
        FROM survey.indicator
        WHERE spectrum_id = ANY(CAST(:ids AS bigint[]))
          AND indicator = ANY(CAST(:indicators AS text[])) AND measured IS NOT NULL AND phase_ok
        GROUP BY indicator
        """,
        ids=spectrum_ids,
        indicators=indicators,
    )
    measurements = {row.indicator: row[1:] for row in rows}
    empty = list[str](), np.empty(0), np.empty(0)
    return [
        Predictor.from_measurements(indicator, names, *measurements.get(indicator, empty))
        for indicator in indicators
    ]


def resolve_indicators(
    conn: Connection, requirements: InputRequirements, user_columns: Collection[str]
) -> list[str]:
    """List the required indicators. Reject a name that is not a predictor in this survey."""
    statement = text("SELECT indicator FROM survey.indicator_definition WHERE predictor ORDER BY 1")
    available = [name for name in conn.scalars(statement) if name not in requirements.user_columns]
    for name in requirements.named_indicators:
        if name not in available:
            raise ChandleryError(_describe_unknown_predictor(name, [*available, *user_columns]))
    return available if requirements.all_indicators else list(requirements.named_indicators)


def _describe_unknown_predictor(name: str, known_names: list[str]) -> str:
    suggestions = suggest_predictors(
        name, [*SALT, SHAPE, MASS_STEP, SPECTRUM, *FPCA_COLUMNS, *SURVEY_COLUMNS, *known_names]
    )
    hint = f" Did you mean {' or '.join(suggestions)}?" if suggestions else ""
    return (
        f"Unknown predictor {name}.{hint} The predictors are x1, c, flux ratios such as "
        "R_6630_4400 and Rc_6420_5290, the indicators of survey.indicator_definition, dm15, "
        f"score1 to score4, Q, mass_step, spectrum, {', '.join(SURVEY_COLUMNS)}, and your own, "
        "from --columns or --query."
    )


def _load_roughness(conn: Connection) -> Floats:
    statement = "SELECT roughness FROM survey.fpca_basis WHERE is_current AND band = 'B'"
    if not (rows := fetch_rows(conn, statement)):
        raise ChandleryError(
            "dm15, the scores and Q come from FPCA fits, and there is no basis yet: "
            "see `chandlery fpca train` and `chandlery fpca import`."
        )
    return rows[0].roughness.reshape(4, 4)


def _load_fpca_fits(
    conn: Connection, names: list[str], requirements: InputRequirements
) -> _FpcaFits:
    rows = fetch_rows(
        conn,
        """
        SELECT * FROM survey.fpca_fit
        WHERE preferred AND name = ANY(CAST(:names AS text[])) AND band = ANY(:bands)
        """,
        names=names,
        bands=["B", *(FPCA_COLUMNS[name][0] for name in requirements.fpca_columns)],
    )
    return {(row.name, row.band): row for row in rows}


def _build_fpca_predictor(predictor_name: str, names: list[str], fits: _FpcaFits) -> Predictor:
    band, column = FPCA_COLUMNS[predictor_name]
    measured, err = (
        np.array([getattr(fits.get((name, band)), field, None) for name in names], dtype=float)
        for field in (column, f"{column}_err")
    )
    return Predictor(predictor_name, measured, err, indicator=False)


def _build_shape_scores(names: list[str], fits: _FpcaFits, roughness: Floats) -> ShapeScores:
    scores, covariance = np.full((len(names), 4), np.nan), np.full((len(names), 4, 4), np.nan)
    for index, name in enumerate(names):
        if fit := fits.get((name, "B")):
            scores[index] = fit.score1, fit.score2, fit.score3, fit.score4
            covariance[index] = fit.covariance.reshape(6, 6)[2:, 2:]
    return ShapeScores(scores, covariance, roughness)
