"""Ingest, problems and survey-wide settings in the Python API."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import Any

from astropy.table import Table

from chandlery.api.base import Api
from chandlery.changes.tracking import list_changes
from chandlery.config import update_config
from chandlery.ingest.pipeline import ingest_paths
from chandlery.ingest.read_options import parse_read_options
from chandlery.ingest.report import tabulate_files
from chandlery.spectra.classification.report import describe_new_objects
from chandlery.supernovae.problems import list_problems


class IngestApi(Api):
    def ingest(self, *paths: str | PathLike[str], wait: bool = True, **options: Any) -> Table:
        """Store spectra, photometry, catalogs and calibrations.

        Parameters
        ----------
        *paths : str or path-like
            Files, directories or archives.
        wait : bool
            Whether to return only when derived data are current.
        **options
            The options of ``chandlery ingest``, such as ``calibration``, ``object`` and ``mjd``.

        Returns
        -------
        astropy.table.Table
            One row for each file: its path, its state (new, known, refused or skipped), its
            format, and how it was read or why it was not. ``meta["comments"]`` has the quick
            look at each new object.

        Examples
        --------
        >>> survey.ingest("spectrum.txt", instrument="FAST")
        """
        result = ingest_paths(self.backend, list(map(Path, paths)), parse_read_options(options))
        if wait:
            self.wait()
        table = tabulate_files(result)
        quick_looks = [look.description for look in describe_new_objects(self.backend, result)]
        return replace(table, notes=[*table.notes, *quick_looks]).to_astropy()

    def wait(self) -> None:
        """Return when derived data are current.

        Raises
        ------
        ChandleryError
            If no worker takes the pending tasks for 90 s.
        """
        self.backend.wait_for_workers()

    def problems(self, name: str | None = None) -> Table:
        """List what is refused, waiting or in dispute.

        Parameters
        ----------
        name : str, optional
            A supernova's name or alias. By default, the whole survey.

        Returns
        -------
        astropy.table.Table
            The columns subject, stage, state and reason of ``survey.problem``.

        Examples
        --------
        >>> survey.problems("2006ax")["stage", "reason"]
        """
        return self.backend.read(list_problems, name).to_astropy()

    def changes(self, kind: str | None = None) -> Table:
        """List the files and values that the last upgrade changed.

        Parameters
        ----------
        kind : str, optional
            Only the rows of this kind, such as ``"file"`` or ``"salt_fit"``.

        Returns
        -------
        astropy.table.Table
            Rows of ``survey.upgrade_change``: the subject, the quantity and both values.
        """
        return self.backend.read(list_changes, kind).to_astropy()

    def configure(self, **settings: str) -> None:
        """Change survey-wide settings, and wait until what depends on them is recomputed.

        Parameters
        ----------
        **settings : str
            The keys and values of ``chandlery config set``, such as ``dust="sfd98-ccm89"``.
        """
        self.backend.write(update_config, settings)
        self.wait()
