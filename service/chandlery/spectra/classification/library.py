"""The survey's typed spectra as templates. It reads only public views, so any login can use it."""

import numpy as np
from sqlalchemy import Connection

from chandlery.db.bulk import fetch_rows
from chandlery_pipelines.matching.flattening import flatten_bins
from chandlery_pipelines.matching.library import Library, TemplateLabel, build_bundled_library

_MAX_SPECTRA_PER_TYPE = 3000
"""Those of highest S/N. The limit keeps a large survey's library quick to load."""


def load_library(conn: Connection) -> Library:
    """Load the bundled templates, and the spectra of typed supernovae that are not suspect."""
    rows = fetch_rows(
        conn,
        """
        WITH typed AS MATERIALIZED (
            SELECT spectrum_id, sn_type,
                   row_number() OVER (PARTITION BY sn_type ORDER BY snr DESC, spectrum_id) AS rank
            FROM survey.spectrum JOIN survey.supernova USING (supernova_id)
            WHERE sn_type IS NOT NULL AND snr IS NOT NULL
              AND spectrum_id NOT IN (SELECT spectrum_id FROM survey.vetting WHERE suspect)
        )
        SELECT name, sn_type, flux, relative_err,
               -- The time of maximum is from a SALT fit, which describes no other type.
               CASE WHEN sn_type = 'Ia' OR starts_with(sn_type, 'Ia-') THEN phase END AS phase
        FROM typed JOIN survey.binned_flux USING (spectrum_id)
        WHERE rank <= :limit ORDER BY spectrum_id
        """,
        limit=_MAX_SPECTRA_PER_TYPE,
    )
    if not rows:
        return build_bundled_library()
    spectra = flatten_bins(
        np.array([row.flux for row in rows]), np.array([row.relative_err for row in rows])
    )
    labels = [TemplateLabel(row.name, row.sn_type, row.phase) for row in rows]
    return build_bundled_library() + Library(spectra, labels)
