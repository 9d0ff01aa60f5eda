import numpy as np
from sqlalchemy import text

from chandlery.ingest.reparse import reparse_files
from tests.fixtures.survey import build_spectrum_text


def test_reparsing_applies_wisereps_stored_metadata(backend, cli, write, rows):
    names = ("object.txt", "sky.txt", "rest.txt")
    for index, name in enumerate(names):
        cli("ingest", write(f"spectra/{name}", build_spectrum_text(mjd=55814 + index)))
    metadata = write(
        "index/wiserep_spectra.csv",
        "IAU name,Redshift,Spec. ID,Ascii file,Spec. type,Flux Unit Coefficient,Remarks",
        "2011fe,0.001,1,object.txt,Object,1e-15,",
        "2011fe,0.001,2,sky.txt,Sky,1,",
        "2011fe,0.001,3,rest.txt,Object,1,de-redshifted",
    )
    cli("ingest", metadata)
    flux_query = "SELECT flux[1] FROM store.current_spectrum WHERE file_name = 'object.txt'"
    old_flux = rows(flux_query)

    with backend.begin() as conn:
        file_ids = conn.scalars(
            text("UPDATE store.reading SET reader_version = 0 RETURNING file_id")
        )
        reparse_files(conn, file_ids.all())
    assert rows("SELECT file_name FROM survey.spectrum") == [("object.txt",)]
    np.testing.assert_allclose(rows(flux_query), 1e-15 * np.array(old_flux))
