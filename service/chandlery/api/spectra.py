"""Spectra in the Python API."""

from typing import TYPE_CHECKING

from astropy.table import Table

from chandlery.api.curation import CurationApi
from chandlery.spectra.ratios import list_flux_ratios
from chandlery.spectra.vetting.curation import accept_spectrum

if TYPE_CHECKING:
    from specutils import Spectrum


class SpectraApi(CurationApi):
    # Quoted, or inspect.signature would evaluate a name that is not imported at run time.
    def spectra(self, name: str, *, rest_frame: bool = False) -> list["Spectrum"]:  # noqa: UP037
        """Load a supernova's spectra.

        Parameters
        ----------
        name : str
            The supernova's name or alias.
        rest_frame : bool, optional
            Return the spectra as they are measured: de-redshifted, dereddened, with errors, with
            host lines and spikes masked and arms joined. By default, as read from their files.

        Returns
        -------
        list of specutils.Spectrum
            In time order, with wavelengths in Å and the row of ``survey.spectrum`` as ``meta``.
            Fluxes keep the file's scale, so their unit, erg/s/cm²/Å, is only as accurate as the
            file's absolute calibration.

        Examples
        --------
        >>> spectrum = survey.spectra("2006ax", rest_frame=True)[0]
        >>> print(spectrum.meta["phase"], spectrum.spectral_axis, spectrum.flux)
        """
        from chandlery.spectra.export import export_spectra  # specutils is slow to import

        return self.backend.read(export_spectra, name, rest_frame)

    def flux_ratio(self, x: float, y: float, color_corrected: bool = False) -> Table:
        """Compute the flux ratio R(x/y) of Blondin et al. (2011) for every spectrum.

        Parameters
        ----------
        x, y : float
            Rest-frame wavelengths of the numerator and denominator bins, from 3500 to 8500 Å.
        color_corrected : bool, optional
            Compute R^c, from fluxes corrected for the SALT color.

        Returns
        -------
        astropy.table.Table
            One row per spectrum with positive flux in both bins: ``ratio``, ``ratio_err``,
            ``phase`` in rest-frame days and ``delta_bv`` in mag. No sample cuts apply.

        Examples
        --------
        >>> survey.flux_ratio(6420, 4430)["name", "phase", "ratio"]
        """
        return self.backend.read(list_flux_ratios, x, y, color_corrected).to_astropy()

    def accept_spectrum(self, spectrum: str | int, *, why: str) -> int:
        """Overrule the vetting of a suspect spectrum, so that samples and classes use it.

        Parameters
        ----------
        spectrum : str or int
            Its file name or ``spectrum_id``, as in ``survey.vetting``.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(accept_spectrum, why, spectrum)
