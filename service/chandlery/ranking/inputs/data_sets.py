"""The files behind a sample's inputs, which a run records so that it can credit them."""

from collections.abc import Sequence
from dataclasses import dataclass

from sqlalchemy import Connection, text

from chandlery.lightcurves.stages import COMBINED
from chandlery.ranking.inputs.loading import SampleMember
from chandlery.ranking.inputs.requirements import FPCA_COLUMNS, InputRequirements

_QUERY = text("""
    WITH input AS MATERIALIZED (
        SELECT * FROM survey.input_file WHERE supernova_id = ANY(CAST(:ids AS bigint[]))
    ), fit AS (
        SELECT supernova_id, instrument, dataset FROM survey.salt_fit
        WHERE preferred AND supernova_id = ANY(CAST(:ids AS bigint[]))
        UNION
        SELECT supernova_id, instrument, dataset FROM survey.fpca_fit
        WHERE preferred AND supernova_id = ANY(CAST(:ids AS bigint[]))
          AND band = ANY(CAST(:fpca_bands AS text[]))
    ), measured AS (
        SELECT role, CASE role WHEN 'photometry' THEN input.instrument END AS instrument, file_id
        FROM input JOIN fit USING (supernova_id)
        WHERE role IN ('photometry', 'calibration')
          AND (fit.instrument = :combined
               OR (fit.instrument, fit.dataset) = (input.instrument, input.dataset))
        UNION
        SELECT role, input.instrument, file_id FROM input JOIN survey.spectrum USING (spectrum_id)
        WHERE coalesce(joined_to, spectrum_id) = ANY(CAST(:spectrum_ids AS bigint[]))
    ), stated AS (
        -- Of several files that state the adopted value, one that is credited anyway suffices.
        SELECT DISTINCT ON (supernova_id, property) role, instrument, file_id FROM input
        WHERE property = ANY(:properties)
        ORDER BY supernova_id, property, file_id IN (SELECT file_id FROM measured) DESC, file_id
    )
    SELECT role, coalesce(instrument, ''), array_agg(DISTINCT file_id) FROM (
        TABLE measured
        UNION SELECT * FROM stated WHERE file_id NOT IN (SELECT file_id FROM measured)
    ) AS used
    GROUP BY 1, 2 ORDER BY 1, 2
""")


@dataclass(frozen=True, slots=True)
class DataSet:
    role: str
    """As in ``survey.input_file``."""
    instrument: str
    """Empty if the files name none."""
    file_ids: list[int]


def load_data_sets(
    conn: Connection,
    members: Sequence[SampleMember],
    requirements: InputRequirements,
    uses_velocities: bool,
) -> list[DataSet]:
    """List the files that supply the fits, spectra and adopted properties of ``members``."""
    uses_spectra = requirements.binned_spectra or requirements.indicators
    properties = ["redshift", "position", "mw_ebv", "sn_type", *requirements.survey_columns]
    properties += ["v_pec"] * uses_velocities + ["host_log_mass"] * requirements.mass_step
    fpca_bands = [FPCA_COLUMNS[name][0] for name in requirements.fpca_columns]
    parameters = {
        "ids": [member.supernova_id for member in members],
        "spectrum_ids": [id_ for member in members for id_ in member.spectrum_ids if uses_spectra],
        "fpca_bands": fpca_bands + ["B"] * requirements.shape,
        "properties": properties,
        "combined": COMBINED,
    }
    return [DataSet(*row) for row in conn.execute(_QUERY, parameters)]
