"""The `Survey` class."""

from os import PathLike
from pathlib import Path
from typing import Any, Self

from chandlery.api.classification import ClassificationApi
from chandlery.api.fpca import FpcaApi
from chandlery.api.ingest import IngestApi
from chandlery.api.lightcurves import LightCurvesApi
from chandlery.api.lines import LinesApi
from chandlery.api.notifications import NotificationsApi
from chandlery.api.plots import PlotsApi
from chandlery.api.publishing import PublishingApi
from chandlery.api.ranking import RankingApi
from chandlery.api.samples import SamplesApi
from chandlery.api.spectra import SpectraApi
from chandlery.api.sql import SqlApi
from chandlery.api.targets import TargetsApi
from chandlery.backend import Backend
from chandlery.settings import Settings


class Survey(
    ClassificationApi,
    FpcaApi,
    IngestApi,
    LightCurvesApi,
    LinesApi,  # and CurationApi, which it and SpectraApi extend
    NotificationsApi,
    PlotsApi,
    PublishingApi,
    RankingApi,
    SamplesApi,
    SpectraApi,
    SqlApi,
    TargetsApi,
):
    """One survey. Results are Astropy tables, with any remarks in ``meta["comments"]``.

    Parameters
    ----------
    url : str, optional
        A PostgreSQL connection string. A collaborator's is enough for every method that only
        reads. By default, the survey that the ``chandlery`` command uses.
    broker_url : str, optional
        The Redis URL through which the workers of ``url`` are woken.
    home : str or path-like, optional
        The directory of a survey with private servers, in place of ``CHANDLERY_HOME``.

    Examples
    --------
    >>> from chandlery import Survey
    >>> survey = Survey()
    >>> survey.supernovae()["name", "z_cmb"].pprint()
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        broker_url: str | None = None,
        home: str | PathLike[str] | None = None,
    ) -> None:
        overrides: dict[str, Any] = {"database_url": url, "broker_url": broker_url}
        overrides["home"] = home and Path(home)
        self.backend = Backend(
            Settings(**{key: value for key, value in overrides.items() if value})
        )

    def close(self) -> None:
        """Close the connections. The servers go on running."""
        self.backend.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
