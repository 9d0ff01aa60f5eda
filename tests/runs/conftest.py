from dataclasses import dataclass

import pytest

from chandlery.api.survey import Survey
from chandlery_pipelines.simulation.files import Programme


@dataclass
class GrowingSurvey:
    """A survey with the first ``size`` supernovae of the programme, and one spectrum of each."""

    survey: Survey
    programme: Programme
    size: int = 0

    def add_supernovae(self, count, wait=True):
        names = [truth.name for truth in self.programme.truths[self.size : self.size + count]]
        self.size += count
        curves = [self.programme.photometry / f"{name}.csv" for name in names]
        spectra = [self.programme.spectra / f"{name}-1.txt" for name in names]
        self.survey.ingest(*curves, *spectra, wait=wait)
        return names


@pytest.fixture
def growing_survey(backend, programme):
    """Starts with 14 supernovae. The saved sample ``red`` has a narrow range, for speed."""
    with Survey() as survey:
        survey.ingest(programme.model, programme.catalog, wait=False)
        growing_survey = GrowingSurvey(survey, programme)
        growing_survey.add_supernovae(14)
        survey.save_sample("red", wave_min=6600, wave_max=7060, max_delta_bv=None)
        yield growing_survey
