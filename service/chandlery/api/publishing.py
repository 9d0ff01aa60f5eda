"""References, methods paragraphs and bundles in the Python API."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path

from astropy.table import Table

from chandlery.api.base import Api
from chandlery.publishing.bundles.export import export_bundle
from chandlery.publishing.credits import write_bibtex
from chandlery.publishing.methods import write_methods
from chandlery.publishing.record import load_run_record
from chandlery.references import editing
from chandlery.references.selection import DataSelection

type Names = str | Sequence[str]


class PublishingApi(Api):
    def references(self) -> Table:
        """List the data sets and SALT models, with their bibcodes and DOIs.

        Returns
        -------
        astropy.table.Table
            The table of ``chandlery references list``.
        """
        return self.backend.read(editing.list_references).to_astropy()

    def add_reference(
        self,
        reference: Names,
        *,
        file: Names = (),
        instrument: Names = (),
        model: str | None = None,
    ) -> int:
        """Add references to stored files or to a SALT model. No number changes.

        Parameters
        ----------
        reference : str or sequence of str
            Bibcodes or DOIs.
        file : str or sequence of str
            Names of stored files, or patterns such as ``"*.flm"``.
        instrument : str or sequence of str
            Only the files of these instruments or surveys.
        model : str, optional
            This SALT model, instead of files.

        Returns
        -------
        int
            The number of files or models that were selected.
        """
        selection = DataSelection(_to_list(file), _to_list(instrument), model)
        return self.backend.write(editing.add_references, _to_list(reference), selection)

    def remove_reference(
        self,
        reference: Names,
        *,
        file: Names = (),
        instrument: Names = (),
        model: str | None = None,
    ) -> int:
        """Undo `add_reference`, by default for all data.

        Parameters
        ----------
        reference, file, instrument, model
            As for `add_reference`.

        Returns
        -------
        int
            The number of removals.
        """
        selection = DataSelection(_to_list(file), _to_list(instrument), model)
        return self.backend.write(editing.remove_references, _to_list(reference), selection)

    def run_methods(self, run: int | None = None, *, latex: bool = False) -> str:
        """Write the methods paragraph of a run.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest run.
        latex : bool
            Write LaTeX, which cites the entries of `run_references` with natbib.

        Returns
        -------
        str
            The paragraph.
        """
        return write_methods(self.backend.read(load_run_record, run), latex)

    def run_references(self, run: int | None = None) -> str:
        """Write BibTeX for what a run used. Comments at the top name the data with no reference.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest run.

        Returns
        -------
        str
            The contents of a ``.bib`` file.
        """
        return write_bibtex(self.backend.read(load_run_record, run))

    def export_run(self, run: int | None = None, *, output: str | PathLike[str]) -> Path:
        """Write a run as a bundle, which `verify_run` can compute again without a database.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest run.
        output : str or path
            The zip file to write.

        Returns
        -------
        pathlib.Path
            That file.
        """
        self.backend.read(export_bundle, run, path := Path(output))
        return path


def _to_list(names: Names) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
