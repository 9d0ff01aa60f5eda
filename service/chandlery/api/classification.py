"""The quick look in the Python API."""

from os import PathLike
from pathlib import Path
from typing import Any

from astropy.table import Table

from chandlery.api.base import Api
from chandlery.ingest.read_options import parse_read_options
from chandlery.spectra.classification.files import classify_files
from chandlery.spectra.classification.library import load_library


class ClassificationApi(Api):
    def classify(
        self, *paths: str | PathLike[str], plot: str | PathLike[str] | None = None, **options: Any
    ) -> Table:
        """Estimate the type, subtype, redshift and phase of spectra, without storing them.

        Parameters
        ----------
        *paths : str or path-like
            Spectra, or directories or archives of them.
        plot : str or path-like, optional
            Also write a figure of the best matches to this file, as `save_plot` would.
        **options
            How to read the files, as for `ingest`. ``z`` limits the search to within 0.02 of it.

        Returns
        -------
        astropy.table.Table
            One row per spectrum. ``confidence`` is confident, uncertain or no good match; with
            the last, ``sn_type``, ``subtype``, ``z`` (observed) and ``phase`` (rest-frame days
            from B maximum) are masked. ``z_err`` and ``phase_err`` are their errors, and
            ``subtype_share`` is the subtype's share of the vote, which needs two subtypes in the
            survey. ``best_match`` is the most likely template, and its ``correlation`` is 1 for
            identical features. Refused files are listed in ``meta["comments"]``.

        Examples
        --------
        >>> (result,) = survey.classify("spectrum.txt")
        >>> print(result["sn_type"], result["z"], result["phase"])
        """
        library = self.backend.read(load_library)
        result = classify_files(list(map(Path, paths)), parse_read_options(options), library)
        if plot and result.classifications:
            from chandlery.plots.classification import plot_best_matches
            from chandlery.plots.export import write_figure

            write_figure(plot_best_matches(result.classifications), Path(plot))
        return result.table.to_astropy()
