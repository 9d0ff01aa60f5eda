"""Curation in the Python API."""

import getpass
from collections.abc import Callable
from os import PathLike
from typing import Any, Concatenate

from sqlalchemy import Connection

from chandlery.api.base import Api
from chandlery.curation import audit_log, files, points, supernovae
from chandlery.curation.audit_log import CurationNote


class CurationApi(Api):
    """Each method logs a correction under the login name, and waits for the recomputation."""

    def set(self, name: str, *, why: str, provisional: bool = False, **properties: Any) -> int:
        """Override the values that files have stated for a supernova so far.

        Parameters
        ----------
        name : str
            Any name of the supernova.
        why : str
            The reason, for the curation log.
        provisional : bool
            Yield to any value that a later file states. Otherwise the setting stays, and a later
            value that conflicts with it is listed as a problem.
        **properties
            One or more of ``z_helio``, ``z_cmb``, ``z_err`` (with a redshift), ``sn_type``,
            ``mw_ebv`` (mag, on the scale of Schlafly & Finkbeiner 2011), ``ra`` and ``dec``
            (together; ICRS, degrees), ``v_pec`` and ``v_pec_err`` (km/s), and ``host_log_mass``
            (log10 of solar masses).

        Returns
        -------
        int
            The id that `undo` takes.

        Examples
        --------
        >>> curation_id = survey.set("2006ax", mw_ebv=0.043, why="newer dust map")
        >>> survey.undo(curation_id, why="wrong position")
        """
        return self._curate(supernovae.set_properties, why, name, provisional, **properties)

    def add_alias(self, name: str, alias: str, *, why: str) -> int:
        """Give a supernova another name.

        Parameters
        ----------
        name : str
            Any name of the supernova.
        alias : str
            The new name, which no supernova may have yet.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(supernovae.add_alias, why, name, alias)

    def merge(self, name: str, other: str, *, why: str) -> int:
        """Merge two supernovae into one.

        Parameters
        ----------
        name, other : str
            A name of each. The first keeps its main name, unless only the other has an IAU name.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(supernovae.merge_supernovae, why, name, other)

    def separate(self, name: str, other: str, *, why: str) -> int:
        """Split two names that a file's alias or a match by position has merged.

        Parameters
        ----------
        name, other : str
            Two names of one supernova.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(supernovae.separate_names, why, name, other)

    def retract(self, file: str | int | PathLike[str], *, why: str) -> int:
        """Remove a file's data from the survey. The original file stays stored.

        Parameters
        ----------
        file : str, int or path
            The file's name, ``file_id`` or SHA-256. Of a path, only the base name is used.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(files.retract_file, why, str(file))

    def reject_spectrum(self, spectrum: str | int, *, why: str) -> int:
        """Remove one spectrum from the survey.

        Parameters
        ----------
        spectrum : str or int
            Its file name or ``spectrum_id``.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(files.reject_spectrum, why, spectrum)

    def reject_point(
        self, point: str | int, *, why: str, mjd: float | None = None, band: str | None = None
    ) -> int:
        """Remove one photometric point from the survey.

        Parameters
        ----------
        point : int or str
            Its ``point_id`` in ``survey.photometry``, or the supernova's name.
        why : str
            The reason, for the curation log.
        mjd : float, optional
            With a name, the point's time, within 0.01 d.
        band : str, optional
            With a name, the point's band.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(points.reject_described_point, why, point, mjd, band)

    def flag_spectrum(self, spectrum: str | int, *flags: str, why: str) -> int:
        """Replace a spectrum's flags.

        Parameters
        ----------
        spectrum : str or int
            Its file name or ``spectrum_id``.
        *flags : {"warped", "telluric", "dereddened", "host"}
            The new flags, beside any "dereddened" and "warped". Pass none to clear them all.
        why : str
            The reason, for the curation log.

        Returns
        -------
        int
            The id that `undo` takes.
        """
        return self._curate(files.flag_spectrum, why, spectrum, flags)

    def undo(self, curation_id: int, *, why: str) -> None:
        """Reverse a correction.

        Parameters
        ----------
        curation_id : int
            The id that the correction returned, as in ``survey.curation``.
        why : str
            The reason, for the curation log.
        """
        self._curate(audit_log.undo_correction, why, curation_id)

    def _curate[**P, T](
        self,
        action: Callable[Concatenate[Connection, CurationNote, P], T],
        why: str,
        /,
        *args: P.args,
        **kwargs: P.kwargs,
    ) -> T:
        result = self.backend.write(action, CurationNote(getpass.getuser(), why), *args, **kwargs)
        self.backend.wait_for_workers()
        return result
