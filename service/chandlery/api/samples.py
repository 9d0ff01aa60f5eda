"""Samples in the Python API."""

from collections.abc import Sequence
from typing import Any

from astropy.table import Table

from chandlery.api.base import Api
from chandlery.ranking.inputs.listing import explain_membership, list_changes, list_sample
from chandlery.samples.saved import save_sample_from_options
from chandlery.samples.screening import list_all_supernovae


class SamplesApi(Api):
    def supernovae(self) -> Table:
        """List every supernova in the survey.

        Returns
        -------
        astropy.table.Table
            The view ``survey.supernova``, sorted by name.
        """
        return self.backend.read(list_all_supernovae).to_astropy()

    def sample(
        self,
        saved: str | None = None,
        *,
        everyone: bool = False,
        model: str | Sequence[str] = (),
        **cuts: Any,
    ) -> Table:
        """List the supernovae that pass the cuts.

        Parameters
        ----------
        saved : str, optional
            A saved sample whose cuts replace the defaults.
        everyone : bool
            Also list those that fail, with the first failed ``cut`` and the ``reason``.
        model : str or sequence of str, optional
            Use the default cuts of these models, and add their predictors as columns.
        **cuts
            Named as the options of ``chandlery sample``: ``age`` and ``window`` (rest-frame days
            from B maximum), ``z_min`` and ``z_max`` (CMB frame), ``max_color``, ``max_delta_bv``
            (mag), ``max_chi2`` (reduced), ``min_snr`` (per Å), ``wave_min`` and ``wave_max``
            (rest-frame Å), ``exclude_types``, ``exclude_flags``, ``exclude`` (names) and
            ``spectra`` (require one). None disables a limit. The lists add to the defaults, and
            ``include_types`` and ``include_flags`` remove from them. ``only`` lists the names to
            keep, and ``where`` is an SQL condition. ``columns`` (a path or an Astropy table) and
            ``query`` (SQL) add numeric columns by ``name``, which can be predictors.

        Returns
        -------
        astropy.table.Table
            One row per supernova, with its SALT fit and usable spectra. ``meta["removed"]`` has
            the number that each cut removed.

        Examples
        --------
        >>> survey.sample(z_min=0.02, max_color=0.3)["name", "x1", "c"]
        """
        screening = self.backend.read(list_sample, cuts, saved, model)
        table = (screening.all_supernovae if everyone else screening.members).to_astropy()
        table.meta["removed"] = dict(screening.removed)
        return table

    def sample_changes(
        self, saved: str | None = None, *, model: str | Sequence[str] = (), **cuts: Any
    ) -> Table:
        """List the single changes that would add supernovae to a sample, the largest gain first.

        Parameters
        ----------
        saved, model, **cuts
            As for `sample`.

        Returns
        -------
        astropy.table.Table
            Each ``change``, with the number ``added``, which is ``exact`` for a cut and an
            estimate for a missing input, and its upper limit ``at_most``.
        """
        return self.backend.read(list_changes, cuts, saved, model).to_astropy()

    def why(
        self, name: str, saved: str | None = None, *, model: str | Sequence[str] = (), **cuts: Any
    ) -> str:
        """Explain whether a supernova is in a sample.

        Parameters
        ----------
        name : str
            The supernova's name or alias.
        saved : str, optional
            A saved sample whose cuts replace the defaults.
        model, **cuts
            As for `sample`.

        Returns
        -------
        str
            The reason that it fails its first failed cut, or "It is in the sample."

        Examples
        --------
        >>> survey.why("2006ax", z_min=0.1)
        """
        (reason,) = self.backend.read(explain_membership, name, cuts, saved, model)["reason"]
        return reason or "It is in the sample."

    def save_sample(self, name: str, *, replace: bool = False, **cuts: Any) -> None:
        """Save a set of cuts under a name.

        Parameters
        ----------
        name : str
            1 to 100 printable characters.
        replace : bool
            Replace the cuts of a sample of this name. Otherwise other cuts are an error.
        **cuts
            As for `sample`. The cuts are saved, not the members, so the sample grows with the
            survey.
        """
        self.backend.write(save_sample_from_options, name, cuts, replace=replace)
