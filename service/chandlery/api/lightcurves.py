"""Light curves, their fits and the SALT models in the Python API."""

from os import PathLike
from pathlib import Path

from astropy.table import Table

from chandlery.api.base import Api
from chandlery.lightcurves.export import build_sncosmo_table, list_rest_photometry
from chandlery.lightcurves.model_ingest import add_model
from chandlery.lightcurves.salt_fits import list_fits
from chandlery.lightcurves.salt_models import list_models, use_model


class LightCurvesApi(Api):
    def light_curve(self, name: str, instrument: str | None = None) -> Table:
        """Get a supernova's photometry in the form that ``sncosmo.fit_lc`` and ``plot_lc`` take.

        Parameters
        ----------
        name : str
            Any name of the supernova.
        instrument : str, optional
            Return only this instrument's points. The default is all instruments.

        Returns
        -------
        astropy.table.Table
            The columns are ``time`` (MJD), ``band``, ``flux``, ``fluxerr``, ``zp``, ``zpsys`` and
            ``instrument``. Fluxes are on the AB system, in the observer's frame, and not corrected
            for dust. Upper limits are omitted. The bands are registered with sncosmo. ``meta``
            holds ``z`` (heliocentric), ``mwebv`` and, in ``comments``, any omitted bands.

        Examples
        --------
        >>> data = survey.light_curve("2006ax")
        >>> print(data.meta["z"], data["time", "band", "flux"])
        """
        return self.backend.read(build_sncosmo_table, name, instrument)

    def rest_light_curve(self, name: str) -> Table:
        """Get a supernova's detections as rest-frame Bessell BVRI magnitudes.

        Parameters
        ----------
        name : str
            Any name of the supernova.

        Returns
        -------
        astropy.table.Table
            Its rows of ``survey.rest_photometry``, in time order. ``mag`` is a Vega magnitude,
            corrected for Galactic dust, and ``phase`` is in rest-frame days since ``t0``.

        Examples
        --------
        >>> points = survey.rest_light_curve("2006ax")
        >>> points[points["band"] == "B"]["phase", "mag"]
        """
        return self.backend.read(list_rest_photometry, name).to_astropy()

    def salt_fits(self, name: str | None = None) -> Table:
        """Get the SALT fit of each light curve.

        Parameters
        ----------
        name : str, optional
            Any name of one supernova. The default is all supernovae.

        Returns
        -------
        astropy.table.Table
            Rows of ``survey.salt_fit``. ``t0`` is an MJD, and ``mb`` is the rest-frame Bessell B
            Vega magnitude at phase 0. ``preferred`` marks one fit of each supernova.

        Examples
        --------
        >>> fits = survey.salt_fits()
        >>> fits[fits["preferred"] & fits["passes"]]["name", "x1", "c"]
        """
        return self.backend.read(list_fits, name).to_astropy()

    def models(self) -> Table:
        """List the survey's SALT models.

        Returns
        -------
        astropy.table.Table
            The columns are ``model``, ``kind``, ``in_use`` and ``source``.
        """
        return self.backend.read(list_models).to_astropy()

    def add_model(self, path: str | PathLike[str], reference: str | None = None) -> None:
        """Add a SALT2 or SALT3 model. The first one added is used until `use_model` is called.

        Parameters
        ----------
        path : str or path
            A directory or archive with the model's files, named as sncosmo expects.
        reference : str, optional
            The bibcodes or DOIs to cite for it.
        """
        add_model(self.backend, Path(path), [reference] if reference else ())
        self.backend.wait_for_workers()

    def use_model(self, name: str) -> None:
        """Refit every light curve with another of the survey's models, and wait for the fits.

        Parameters
        ----------
        name : str
            A value in the ``model`` column of `models`.
        """
        self.backend.write(use_model, name)
        self.backend.wait_for_workers()
