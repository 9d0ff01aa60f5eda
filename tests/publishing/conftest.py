import pytest

from chandlery import Survey
from tests.publishing.runs import RANK_OPTIONS, SPECTRA_BIBCODE


@pytest.fixture(scope="module")
def ranked_survey(reset_survey, programme):
    """Run 2 scans a ratio family, and run 1 is its companion. Only the spectra have a reference."""
    reset_survey()
    with Survey() as survey:
        survey.ingest(programme.spectra, reference=SPECTRA_BIBCODE, wait=False)
        survey.ingest(programme.model, programme.catalog, programme.photometry)
        survey.rank(["c+Rc", "x1+c+spectrum"], **RANK_OPTIONS)
        yield survey
