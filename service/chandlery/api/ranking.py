"""Rankings, stored runs and schedules in the Python API."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

import numpy as np
from astropy.table import Table

from chandlery.api.base import Api
from chandlery.publishing.bundles.verification import verify_bundle
from chandlery.ranking.correlations.explosions import compute_explosion_map
from chandlery.ranking.correlations.maps import compute_observed_magnitude_map, load_ratio_map
from chandlery.ranking.correlations.predictors import correlate_predictors
from chandlery.ranking.execution.evaluation import Evaluation, ExecutionMode, evaluate_models
from chandlery.ranking.execution.file_comparison import evaluate_table
from chandlery.ranking.execution.submissions import cancel_as_operator
from chandlery.ranking.forward.reports import load_forward_record
from chandlery.ranking.options import DEFAULT_TRIAL_COUNT
from chandlery.ranking.power import compute_power
from chandlery.ranking.request import RunType
from chandlery.ranking.runs import candidates, diff, leaderboard, lookup, verification
from chandlery.ranking.runs.distances import compute_distances
from chandlery.ranking.scheduling.schedules import list_schedules, remove_schedule, set_schedule
from chandlery.samples.snapshots import read_when_current
from chandlery_pipelines.errors import ChandleryError


class RankingApi(Api):
    def rank(
        self,
        families: str | Sequence[str] = (),
        *,
        saved: str | None = None,
        table: str | PathLike[str] | None = None,
        ages: Sequence[float] = (),
        top: int = 5,
        workers: bool = False,
        store: bool = True,
        **options: Any,
    ) -> Table:
        """Scan families of distance models against the standard model.

        Parameters
        ----------
        families : str or sequence of str
            Such as ``"c+Rc"``. By default R, x1+R, c+Rc and x1+c+Rc, and x1+c+spectrum on a
            larger sample.
        saved : str, optional
            A saved sample whose cuts replace the defaults.
        table : path, optional
            A file to use instead of the survey, as for `compare`. The default family is x1+c+S.
        ages : sequence of float
            Make one run at each of these rest-frame days from B maximum, with one verdict.
        top : int
            The number of rows to return for each family. All are stored.
        workers : bool
            Compute on the workers instead of in this process.
        store : bool
            Store the run. A read-only login never does.
        **options
            The cuts of `sample`, and the scoring options of ``chandlery rank``: ``folds`` (a
            number or ``"loo"``), ``repeats``, ``max_repeats``, ``seed``, ``nested``,
            ``permutations``, ``standard``, ``mass_step``, ``correct_velocities``,
            ``correct_drift``, ``ages_tried``, ``bin_width`` and ``v_pec`` (km/s), ``omega_m`` and
            ``h0`` (km/s/Mpc).

        Returns
        -------
        astropy.table.Table
            The leaderboard, with scatters in magnitudes. The last of ``meta["comments"]`` is the
            verdict, and ``meta["run_ids"]`` lists the stored runs, one for each age.
            ``meta["companion_id"]`` is the run of x1+c+spectrum, if it was ranked beside others.

        Examples
        --------
        >>> leaderboard = survey.rank("c+Rc", z_min=0.02, repeats=2)
        >>> print(leaderboard.meta["comments"][-1])
        """
        if table is not None:
            if saved or len(ages) or workers:
                raise ChandleryError("table excludes saved, ages and workers.")
            content = Path(table).read_bytes()
            return evaluate_table(content, RunType.RANK, families, options, top).to_astropy()
        evaluation = evaluate_models(
            self.backend,
            RunType.RANK,
            families,
            options,
            saved,
            ages=tuple(ages),
            top=top,
            mode=ExecutionMode.WORKERS if workers else ExecutionMode.LOCAL,
            store=store,
        )
        return _to_astropy(evaluation)

    def compare(
        self,
        models: str | Sequence[str],
        *more: str,
        saved: str | None = None,
        table: str | PathLike[str] | None = None,
        store: bool = True,
        **options: Any,
    ) -> Table:
        """Cross-validate named models on the same supernovae and folds.

        Parameters
        ----------
        models, *more : str or sequence of str
            Such as ``"c+Rc_6420_5290"``.
        saved : str, optional
            A saved sample whose cuts replace the defaults.
        table : path, optional
            A file of supernovae to use instead of the survey. No cuts apply, and nothing is stored.
        store : bool
            Store the run. A read-only login never does.
        **options
            As for `rank`, and ``in_sample`` to fit and score on all supernovae without folds.

        Returns
        -------
        astropy.table.Table
            One row per model and one for the standard model, with scatters in magnitudes.

        Examples
        --------
        >>> survey.compare("R_6420_4430", "c+Rc_6420_5290")["model", "delta", "delta_err"]
        """
        models = [*([models] if isinstance(models, str) else models), *more]
        if table is None:
            return _to_astropy(
                evaluate_models(self.backend, RunType.COMPARE, models, options, saved, store=store)
            )
        if saved:
            raise ChandleryError("Give either a table or a saved sample.")
        return evaluate_table(
            Path(table).read_bytes(), RunType.COMPARE, models, options
        ).to_astropy()

    def power(
        self,
        families: str | Sequence[str] = (),
        *,
        gain: float | Sequence[float] = (),
        size: int | Sequence[int] = (),
        trials: int = DEFAULT_TRIAL_COUNT,
        saved: str | None = None,
        plot: str | PathLike[str] | None = None,
        **options: Any,
    ) -> Table:
        """Measure how often the verdict of `rank` detects an injected gain.

        Parameters
        ----------
        families : str or sequence of str
            By default the four families of flux ratios. Give ``"x1+c+spectrum"`` alone.
        gain : float or sequence of float
            Fractions of the standard model's σ_pred to remove. By default 0, 0.15, 0.3 and 0.5.
        size : int or sequence of int
            Numbers of supernovae, from 20 to 3,000. By default 1, 3 and 9 times the sample's.
        trials : int
            The number of simulated samples of each size.
        saved : str, optional
            A saved sample whose cuts replace the defaults.
        plot : path, optional
            Also write the figure to this file, as ``chandlery plot`` would.
        **options
            The cuts and scoring options of `rank`. ``seed`` also determines the simulation.

        Returns
        -------
        astropy.table.Table
            ``n``, ``gain``, ``detection_rate``, its binomial error, and ``trials``.
        """
        from chandlery.plots.export import check_figure_path, write_figure
        from chandlery.plots.power import plot_detection_rates

        if plot:
            check_figure_path(Path(plot))
        gains, sizes = np.atleast_1d(gain).tolist(), np.atleast_1d(size).tolist()
        table = compute_power(self.backend, families, options, saved, gains, sizes, trials)
        if plot:
            write_figure(plot_detection_rates(table), Path(plot))
        return table.to_astropy()

    def runs(self, saved: str | None = None) -> Table:
        """List the stored runs.

        Parameters
        ----------
        saved : str, optional
            List only the runs of this saved sample.

        Returns
        -------
        astropy.table.Table
            One row per finished run. ``meta["comments"]`` describes pending and failed runs.
        """
        return self.backend.read(lookup.list_runs, saved).to_astropy()

    def cancel_run(self, run: int) -> None:
        """Cancel a run that is with the workers, and its companion.

        Parameters
        ----------
        run : int
            The run's id. It is an error if the run has finished.
        """
        self.backend.write(cancel_as_operator, run)

    def run(self, run: int | None = None, top: int = 5, family: str | None = None) -> Table:
        """Load a stored leaderboard.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest run.
        top : int
            The number of rows for each family.
        family : str, optional
            Return only this family and the standard model.

        Returns
        -------
        astropy.table.Table
            The columns and comments that `rank` returns.
        """
        return self.backend.read(leaderboard.load_leaderboard_table, run, top, family).to_astropy()

    def residuals(
        self, run: int | None = None, family: str | None = None, model: str | None = None
    ) -> Table:
        """List held-out Hubble residuals, by default under every winner of a run.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest run.
        family : str, optional
            Use only this family's winner.
        model : str, optional
            Instead, cross-validate this model on the run's frozen inputs.

        Returns
        -------
        astropy.table.Table
            One row per model and supernova. ``residual`` is ``mu - mu_z``, in magnitudes.

        Examples
        --------
        >>> survey.residuals(model="x1+c")["name", "residual"]
        """
        table = self.backend.read(candidates.load_held_out_residuals, run, family, model)
        return table.to_astropy()

    def ratio_map(self, run: int | None = None, family: str | None = None) -> Table:
        """List the WRMS and Pearson's r of every flux ratio in a run.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest run.
        family : str, optional
            One family of flux ratios. By default all of them.

        Returns
        -------
        astropy.table.Table
            One row per ratio, with the numerator ``x_wave`` and denominator ``y_wave`` in
            rest-frame Å.
        """
        return self.backend.read(load_ratio_map, run, family).to_astropy()

    def diff_runs(self, before: int, after: int | None = None, top: int = 5) -> Table:
        """Compare the samples and leaderboards of two runs.

        Parameters
        ----------
        before : int
            The earlier run's id.
        after : int, optional
            The later run's id. By default the latest run.
        top : int
            Compare the models that are within this many rows of the top in either run.

        Returns
        -------
        astropy.table.Table
            One row per added, removed or remeasured supernova, then one per model.
            ``meta["comments"]`` names the settings that differ.
        """
        return self.backend.read(diff.diff_runs, before, after, top).to_astropy()

    def verify_run(self, run: int | str | PathLike[str] | None = None) -> Table:
        """Recompute a run from its frozen inputs, and compare it with the stored result.

        Parameters
        ----------
        run : int or path, optional
            The run's id, or a bundle from `export_run`, for which no database is used. By
            default the latest run.

        Returns
        -------
        astropy.table.Table
            One row per family, or per file of a bundle. ``same`` is true if no number differs by
            more than 1e-5.
        """
        if isinstance(run, str | PathLike):
            return verify_bundle(Path(run)).to_astropy()
        return self.backend.read(verification.verify_run, run).to_astropy()

    def forward(self, run: int | None = None, *, each: bool = False) -> Table:
        """Score a run's frozen winners on the supernovae that joined its sample later.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest run.
        each : bool
            List every prediction instead of the summary.

        Returns
        -------
        astropy.table.Table
            One row per winner, or with ``each`` per winner and supernova, in magnitudes.
        """
        return load_forward_record(self.backend, run, per_supernova=each).to_astropy()

    def distances(
        self,
        run: int | None = None,
        model: str | None = None,
        *,
        frozen: bool = False,
        covariance: bool = False,
        **cuts: Any,
    ) -> Table:
        """Compute distance moduli with a model that was trained on a run's inputs.

        Parameters
        ----------
        run : int, optional
            The run's id. By default the latest ranking.
        model : str, optional
            A model, or a family for its winner. By default the run's standard model.
        frozen : bool
            Use the run's frozen inputs instead of the supernovae that pass its cuts now.
        covariance : bool
            Put the covariance matrix of ``mu``, in mag², in ``meta["covariance"]``.
        **cuts
            As for `sample`. They override the run's cuts.

        Returns
        -------
        astropy.table.Table
            One row per supernova, in magnitudes, on the zero point of the run's H0. ``mu_err``
            includes σ_int and no peculiar velocity. Selection bias is not corrected.
            Its other columns are:

            - ``z_helio``, ``z_cmb`` and ``z_hd``, which is ``z_cmb`` less the peculiar velocity if
              the run corrected for that;
            - ``mu_z`` and ``mu_z_err``, from ``z_hd`` in the run's cosmology, and ``residual``;
            - ``in_run``, true if the model was trained on the supernova;
            - ``mu_held_out``, from fits and searches without it (``mu`` outside the run);
            - ``pull``, the held-out residual over its error with peculiar velocity, and
              ``outlier``, true beyond 3;
            - ``ra``, ``dec``, ``instrument``, and ``mb``, ``x1`` and ``c`` with their errors;
            - for x1+c+spectrum, ``correction`` and ``correction_err``, its part of ``mu``.

            ``frozen`` omits ``z_helio``, ``in_run``, ``ra``, ``dec`` and ``instrument``.

        Examples
        --------
        >>> distances = survey.distances(covariance=True)
        >>> print(distances["name", "mu", "mu_err"], distances.meta["covariance"].shape)
        """
        result = read_when_current(
            self.backend, compute_distances, run, model, cuts, frozen, covariance
        )
        table = result.table.to_astropy()
        if covariance:
            table.meta["covariance"] = result.covariance
        return table

    def correlate(self, *predictors: str, saved: str | None = None, **cuts: Any) -> Table:
        """Correlate predictors with x1, c and the Hubble residuals.

        Parameters
        ----------
        *predictors : str
            Such as ``"R_6630_4400"`` or ``"pew_si5972"``.
        saved : str, optional
            A saved sample whose cuts replace the defaults.
        **cuts
            As for `sample`.

        Returns
        -------
        astropy.table.Table
            Pearson's r for each predictor and each quantity in the column ``against``.

        Examples
        --------
        >>> survey.correlate("pew_si6355", "R_6630_4400")
        """
        table = read_when_current(self.backend, correlate_predictors, predictors, cuts, saved)
        return table.to_astropy()

    def magnitude_map(self, saved: str | None = None, **cuts: Any) -> Table:
        """Correlate every flux ratio with a sample's uncorrected absolute magnitudes.

        Parameters
        ----------
        saved : str, optional
            A saved sample whose cuts replace the defaults.
        **cuts
            As for `sample`.

        Returns
        -------
        astropy.table.Table
            One row per ratio: ``x_wave`` and ``y_wave`` (rest-frame Å), ``pearson``, and
            ``slope`` (mag per unit of the ratio).
        """
        table = read_when_current(self.backend, compute_observed_magnitude_map, cuts, saved)
        return table.to_astropy()

    @staticmethod
    def explosion_map(*paths: str | PathLike[str], **options: float) -> Table:
        """Correlate every flux ratio with M_B in synthetic spectra. Nothing is stored.

        Parameters
        ----------
        *paths : path
            Files or directories with at least three spectra, as rest-frame f_λ.
        **options
            ``parsecs``, the distance at which the flux is given (default 10), and ``wave_min``
            and ``wave_max``, the range of the bins in Å.

        Returns
        -------
        astropy.table.Table
            The columns that `magnitude_map` returns.
        """
        return compute_explosion_map([Path(path) for path in paths], **options).to_astropy()

    def schedule(
        self,
        saved: str,
        *,
        cron: str | None = None,
        after: int | None = None,
        job: str = "rank",
        families: str | Sequence[str] = (),
        **scoring_options: Any,
    ) -> None:
        """Schedule a job on a saved sample, replacing the sample's schedule for that job.

        Parameters
        ----------
        saved : str
            The saved sample.
        cron : str, optional
            Times in UTC, such as ``"0 6 * * mon"``.
        after : int, optional
            Instead of ``cron``: run when the sample has this many new members.
        job : {"rank", "fpca-train", "fpca-models"}
            The job to run.
        families, **scoring_options
            As for `rank`, and only for that job.

        Examples
        --------
        >>> survey.save_sample("maximum", age=0)
        >>> survey.schedule("maximum", cron="0 6 * * mon", families="c+Rc")
        >>> survey.unschedule("maximum")
        """
        set_schedule(self.backend, saved, job, cron, after, families, scoring_options)

    def schedules(self) -> Table:
        """List the schedules.

        Returns
        -------
        astropy.table.Table
            One row per saved sample and job, with the outcome of its last execution.
        """
        return self.backend.read(list_schedules).to_astropy()

    def unschedule(self, saved: str, job: str = "rank") -> None:
        """Remove a schedule. Its runs are kept.

        Parameters
        ----------
        saved : str
            The saved sample.
        job : {"rank", "fpca-train", "fpca-models"}
            The scheduled job.
        """
        self.backend.write(remove_schedule, saved, job)


def _to_astropy(evaluation: Evaluation) -> Table:
    table = evaluation.table.to_astropy()
    table.meta["run_ids"] = list(evaluation.run_ids)
    if evaluation.companion_id:
        table.meta["companion_id"] = evaluation.companion_id
    return table
