"""FPCA in the Python API. The numerical modules are slow to import, so they load on first use."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from astropy.table import Table

from chandlery.api.base import Api
from chandlery.fpca.listings import list_bases, list_fits
from chandlery.fpca_analysis.listings import list_distance_models
from chandlery_pipelines.fpca.settings import COLOR_CUTS, BasisKind, ClassScheme


class FpcaApi(Api):
    def fpca_train(self, kind: str = "specific") -> Table:
        """Train a basis on the survey, make it current and rescore every light curve.

        This ends automatic retraining.

        Parameters
        ----------
        kind : {"specific", "vague"}
            Whether each band has its own functions, or all bands share one set.

        Returns
        -------
        astropy.table.Table
            The new current basis, as in `fpca_bases`.
        """
        from chandlery.fpca.basis_selection import select_trained_basis

        return select_trained_basis(self.backend, BasisKind(kind)).to_astropy()

    def fpca_import(self, folder: str | PathLike[str], kind: str = "specific") -> Table:
        """Make the templates of He, Wang & Huang (2018) current, and rescore every light curve.

        The prior of the scores is estimated from the survey. This ends automatic retraining.

        Parameters
        ----------
        folder : str or path-like
            The directory of the template tables.
        kind : {"specific", "vague"}
            Whether to read ``bandSpecific_B.txt`` and so on, or ``bandVague.txt``.

        Returns
        -------
        astropy.table.Table
            The new current basis, as in `fpca_bases`.
        """
        from chandlery.fpca.basis_selection import select_published_basis

        return select_published_basis(self.backend, Path(folder), BasisKind(kind)).to_astropy()

    def fpca_use(self, basis: int) -> Table:
        """Make a stored basis current, and rescore every light curve.

        This ends automatic retraining.

        Parameters
        ----------
        basis : int
            The number of the basis, from `fpca_bases`.

        Returns
        -------
        astropy.table.Table
            That basis, as in `fpca_bases`.
        """
        from chandlery.fpca.basis_selection import select_stored_basis

        return select_stored_basis(self.backend, basis).to_astropy()

    def fpca_bases(self, basis: int | None = None) -> Table:
        """List the stored bases.

        Parameters
        ----------
        basis : int, optional
            The number of one basis. By default, all.

        Returns
        -------
        astropy.table.Table
            A row for each basis and band, with the number of training light curves, the model
            scatter in mag and the two penalties.
        """
        return self.backend.read(list_bases, basis).to_astropy()

    def fpca_fits(self, name: str | None = None) -> Table:
        """List the fits of the current basis.

        Parameters
        ----------
        name : str, optional
            One supernova. By default, all.

        Returns
        -------
        astropy.table.Table
            A row for each light curve and rest-frame band: ``t_peak`` (MJD), ``m_peak`` (Vega mag,
            corrected for Galactic extinction), ``dm15`` (mag) and four scores, with their errors.

        Examples
        --------
        >>> survey.fpca_fits("2006ax")["band", "dm15", "score1"]
        """
        return self.backend.read(list_fits, name).to_astropy()

    def fpca_models(
        self, saved: str | None = None, *, color_cuts: Sequence[float] = COLOR_CUTS, **cuts: Any
    ) -> Table:
        """Cross-validate the distance models M1 to M4 and S1 to S4, and store the run.

        Unchanged inputs return the earlier run.

        Parameters
        ----------
        saved : str, optional
            The name of a saved sample whose cuts to start from.
        color_cuts : sequence of float
            1 to 20 upper limits on B - V at maximum, mag. The models are fitted at each.
        **cuts
            Cuts as in `sample`. Here the defaults are ``z_min=0.01``, ``max_color=None`` and
            ``spectra=False``.

        Returns
        -------
        astropy.table.Table
            The run, as in `fpca_run`.
        """
        from chandlery.fpca_analysis.distance_models import evaluate_distance_models

        return evaluate_distance_models(self.backend, cuts, saved, color_cuts).to_astropy()

    def fpca_run(self, run_id: int) -> Table:
        """Show a stored run of the distance models.

        Parameters
        ----------
        run_id : int
            The number of the run in ``survey.fpca_run``.

        Returns
        -------
        astropy.table.Table
            A row for each color cut and model, with the leave-one-out ``wrms`` and ``sigma_pred``
            in mag, χ² and the coefficients.
        """
        return self.backend.read(list_distance_models, run_id).to_astropy()

    def fpca_correlations(self, *indicators: str) -> Table:
        """Correlate each score with spectral indicators within 5 rest-frame days of maximum.

        Parameters
        ----------
        *indicators : str
            Indicator names; ``"1/name"`` is the reciprocal. By default, the paper's fourteen.

        Returns
        -------
        astropy.table.Table
            A row for each indicator, band and score: the sample size, Spearman's ``rho`` and a
            two-sided ``p_value``; ``p_corrected`` allows for the number of rows (Bonferroni).

        Examples
        --------
        >>> survey.fpca_correlations("pew_si6355")["band", "rho", "p_corrected"]
        """
        from chandlery.fpca_analysis.correlations import tabulate_correlations

        return self.backend.read(tabulate_correlations, indicators).to_astropy()

    def fpca_curves(self, indicator: str, levels: Sequence[float] = ()) -> Table:
        """Tabulate the mean light curves at given values of a spectral indicator.

        Parameters
        ----------
        indicator : str
            The indicator's name, such as ``"pew_si5972"``.
        levels : sequence of float, optional
            Values in the indicator's unit, within its measured range. By default, four from its
            5th to its 95th percentile.

        Returns
        -------
        astropy.table.Table
            For each level and band, ``mag`` below the peak against ``phase`` in rest-frame days.
        """
        from chandlery.fpca_analysis.correlations import tabulate_mean_curves

        return self.backend.read(tabulate_mean_curves, indicator, list(levels)).to_astropy()

    def fpca_classes(
        self, *schemes: str, predict: bool = False, bands: str = "", published: bool = False
    ) -> Table:
        """Predict spectral classes from the scores, by linear discriminant analysis.

        Parameters
        ----------
        *schemes : {"branch", "wang", "benetti"}
            The classification schemes. By default, all three.
        predict : bool
            Return each supernova's predicted class instead of the accuracy.
        bands : str, optional
            The bands whose scores to use, such as ``"BV"``. By default, all.
        published : bool
            Train on the classes in ``survey.published`` instead of the survey's measured ones.

        Returns
        -------
        astropy.table.Table
            The cross-validated ``accuracy`` and the ``majority_rate`` of each scheme and method
            or, with ``predict``, a row for each of those and each supernova.
        """
        from chandlery.fpca_analysis.classification import classify_supernovae

        tables = self.backend.read(
            classify_supernovae, list(map(ClassScheme, schemes)), bands, published
        )
        return (tables.predictions if predict else tables.accuracy).to_astropy()
