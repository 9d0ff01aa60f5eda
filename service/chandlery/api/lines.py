"""Line indicators in the Python API."""

from collections.abc import Sequence

from astropy.table import Table

from chandlery.api.curation import CurationApi
from chandlery.lines import curation, queries


class LinesApi(CurationApi):
    def indicators(
        self,
        name: str | None = None,
        indicator: str | Sequence[str] = (),
        *,
        everything: bool = False,
    ) -> Table:
        """List the line indicators measured in the survey's spectra.

        Parameters
        ----------
        name : str, optional
            A supernova's name or alias. By default, all supernovae.
        indicator : str or sequence of str, optional
            Indicator names, such as ``"v_abs_si6355"``. By default, all indicators.
        everything : bool, optional
            Include rows that have no value or lie outside the indicator's valid phases.

        Returns
        -------
        astropy.table.Table
            One row per spectrum and indicator. Velocities are in km/s, negative for a blueshift,
            and widths in rest-frame Å. ``measured``, ``measured_err`` and ``noise_err`` have an
            Astropy unit if all rows share one; ``unit`` always gives each row's.

        Examples
        --------
        >>> survey.indicators("2006ax", "v_abs_si6355")["phase", "measured", "measured_err"]
        """
        names = [indicator] if isinstance(indicator, str) else indicator
        return self.backend.read(queries.list_indicators, name, names, everything).to_astropy()

    def features(self, name: str) -> Table:
        """List the end points and minimum of each detected absorption feature.

        Parameters
        ----------
        name : str
            A supernova's name or alias.

        Returns
        -------
        astropy.table.Table
            One row per spectrum and feature. Wavelengths are in rest-frame Å. Fluxes are smoothed,
            on the scale of ``spectra(name, rest_frame=True)``.
        """
        return self.backend.read(queries.list_features, name).to_astropy()

    def spectral_classes(self, name: str | None = None) -> Table:
        """List Si II velocities and the Branch, Wang and Benetti classes.

        Parameters
        ----------
        name : str, optional
            A supernova's name or alias. By default, all supernovae.

        Returns
        -------
        astropy.table.Table
            One row per supernova: the Si II 6355 velocity at B maximum in km/s, its gradient in
            km/s per day, the mean pEWs near maximum in Å, and the three classes.

        Examples
        --------
        >>> survey.spectral_classes()["name", "v_max_si6355", "branch"]
        """
        return self.backend.read(queries.list_classes, name).to_astropy()

    def set_end_points(
        self, spectrum: str | int, feature: str, blue: float, red: float, *, why: str
    ) -> int:
        """Fix the end points of a feature in one spectrum, and measure it again.

        Parameters
        ----------
        spectrum : str or int
            The spectrum's file name or ``spectrum_id``.
        feature : str
            A feature name, such as ``"si6355"``.
        blue, red : float
            The end points in rest-frame Å, at least 30 Å apart.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The curation id, which `undo` takes.
        """
        return self._curate(curation.set_end_points, why, spectrum, feature, blue, red)

    def reject_measurement(self, spectrum: str | int, target: str, *, why: str) -> int:
        """Reject a measurement in one spectrum, and the ratios computed from it.

        Parameters
        ----------
        spectrum : str or int
            The spectrum's file name or ``spectrum_id``.
        target : str
            An indicator name, or a feature name to reject all of its indicators.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The curation id, which `undo` takes.
        """
        return self._curate(curation.reject_measurement, why, spectrum, target)
