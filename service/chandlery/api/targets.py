"""Follow-up targets and observing sites in the Python API."""

from typing import Any

from astropy.table import Table

from chandlery.api.base import Api
from chandlery.targets.listing import render_starlist, tabulate_plan
from chandlery.targets.plan import build_plan
from chandlery.targets.sites import list_sites, remove_site, save_site


class TargetsApi(Api):
    def targets(
        self,
        saved: str | None = None,
        *,
        when: str | float | None = None,
        ahead: float | None = None,
        site: str | None = None,
        everyone: bool = False,
        **cuts: Any,
    ) -> Table:
        """List supernovae in or near a sample's age window that have no usable spectrum in it.

        Parameters
        ----------
        saved : str, optional
            The name of a saved sample. Without it or ``cuts``, every saved sample is used, or the
            default cuts if none is saved.
        when : str or float, optional
            An MJD, a JD or an ISO time in UTC. By default, now. With ``site``, a date alone is the
            night that begins on it.
        ahead : float, optional
            Include age windows that open within this many observer-frame days. By default, 3.
        site : str, optional
            A site of `set_site`. Adds each target's window in UTC, best airmass and Moon, and puts
            the twilights in ``meta["comments"]``. ``plot("airmass", site=...)`` draws the night.
        everyone : bool, optional
            Add the live supernovae that fail a cut or have a good spectrum.
        **cuts
            Sample cuts, as for `sample`.

        Returns
        -------
        astropy.table.Table
            One row per sample and supernova, by ``priority`` and then the soonest window to close.
            The columns include:

            - ``ra`` and ``dec``, in ICRS degrees;
            - ``t0`` and ``t0_err``, the predicted MJD of maximum, and its ``quality``: good,
              provisional, poor or none;
            - ``phase`` and ``phase_err``, in rest-frame days, and ``provisional``, true if x1 and c
              are not fixed yet, or the redshift or E(B-V) is assumed;
            - ``z_helio``, and ``z_phase``, which may be fitted and is not for distances;
            - ``expected_v``, the predicted observed V magnitude without host light, and the last
              detection's ``last_mjd``, ``last_mag`` and ``last_band``;
            - ``opens_in`` (0 if the window is open) and ``days_left``, in observer-frame days, and
              ``nights_left``;
            - ``reason``, why no spectrum so far is usable or why there is no fit;
            - ``sun_separation`` in degrees, ``observable``, and the priority's ``explanation``.

            With ``site``, ``window_start`` and ``window_end`` bound the best dark period within the
            airmass limit. ``best_airmass``, ``moon_separation`` and ``moon_altitude`` (degrees) are
            at its ``best_time``, and ``moon_illumination`` is the fraction at local midnight. The
            limiting magnitude applies to ``expected_v`` or, without a reliable fit, ``last_mag``.

        Examples
        --------
        >>> survey.set_site("lasilla", latitude=-29.257, longitude=-70.738)
        >>> survey.targets(site="lasilla", when="2023-02-20")["name", "priority", "best_time"]
        """
        plan = self.backend.read(build_plan, cuts, saved, when, ahead, site, everyone)
        return tabulate_plan(plan).to_astropy()

    def export_starlist(
        self,
        saved: str | None = None,
        *,
        when: str | float | None = None,
        ahead: float | None = None,
        site: str | None = None,
        everyone: bool = False,
        **cuts: Any,
    ) -> str:
        """Write the observable targets in the starlist format of Keck and Lick.

        Parameters
        ----------
        saved, when, ahead, site, everyone, **cuts
            As for `targets`.

        Returns
        -------
        str
            One line per supernova, by priority, with its J2000 coordinates and magnitude.
        """
        plan = self.backend.read(build_plan, cuts, saved, when, ahead, site, everyone)
        return render_starlist(plan)

    def set_site(self, name: str, **properties: float | str) -> None:
        """Add an observing site, or change some of its values. Nothing is recomputed.

        Parameters
        ----------
        name : str
            The site's name, in which case is ignored.
        **properties
            ``latitude`` and ``longitude`` in degrees north and east, which a new site needs;
            ``max_airmass`` (2); ``limiting_mag`` in V (none); and ``twilight``, the degrees that
            the Sun must be below the horizon (18).
        """
        self.backend.write(save_site, name, **properties)

    def remove_site(self, name: str) -> None:
        """Remove an observing site.

        Parameters
        ----------
        name : str
            The site's name.
        """
        self.backend.write(remove_site, name)

    def sites(self) -> Table:
        """List the observing sites.

        Returns
        -------
        astropy.table.Table
            One row per site, with the properties of `set_site`.
        """
        return self.backend.read(list_sites).to_astropy()
