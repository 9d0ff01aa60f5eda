"""The SALT fit of one light curve: t0, x0, x1 and c, at a known redshift and Galactic reddening."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.lightcurves.bands import (
    LN_PER_MAG,
    compute_effective_wavelength,
    load_bessell_band,
)
from chandlery_pipelines.lightcurves.curve import MIN_SNR, LightCurve
from chandlery_pipelines.lightcurves.dust import Dust
from chandlery_pipelines.lightcurves.salt.kernels import compute_fluxes
from chandlery_pipelines.lightcurves.salt.local_fit import (
    FIT_PHASE_RANGE,
    MAX_T0_ERR,
    MIN_DETECTIONS,
    POPULATION_PRIOR,
    LocalFit,
)
from chandlery_pipelines.lightcurves.salt.model import SaltModel
from chandlery_pipelines.lightcurves.salt.predict import (
    SaltParameters,
    compute_decline_rate,
    convert_to_magnitude,
)
from chandlery_pipelines.lightcurves.salt.projection import (
    project_at_rest,
    project_model,
    select_covered_points,
)
from chandlery_pipelines.lightcurves.salt.quality import (
    MAX_REDUCED_CHI2,
    check_color,
    check_color_range,
    check_peak_coverage,
    check_peak_precision,
    check_rejection,
    find_baseline_offset,
    find_failed_cut,
)
from chandlery_pipelines.lightcurves.salt.search import search_minima
from chandlery_pipelines.lightcurves.salt.solver import FitProblem, FitSolution

FIT_WAVELENGTH_RANGE = (3900.0, 7000.0)
"""Rest-frame effective wavelengths (Å) of the bands that are fitted."""

EXCESS_ERRORS = np.array([0.35, 0.02, 0.11, 0.0])
"""In t0 (days), mB, x1 and c: the scatter beyond their noise between two instruments' fits of one
supernova, divided by √2. ``benchmarks.light_curve_errors`` measures it."""
EXTRAPOLATION_ERROR = 0.15
"""A further error of t0, per day from the peak to the nearest point, if all are on one side."""

_DISTINCT_SIGMAS = 3.0  # the distance from the best fit beyond which a minimum is a second one


class TooFewPoints(CannotDerive):
    """The light curve has detections, but too few for a fit. `estimate_peak` may still date it."""


@dataclass(frozen=True, slots=True)
class Outlier:
    band: str
    mjd: float
    flux: float
    """On ZERO_POINT in the AB system."""
    residual: float
    """From the fit of the other points, in σ; positive if the point is too bright."""


@dataclass(frozen=True, slots=True, eq=False)
class SaltFit:
    params: SaltParameters
    t0_err: float
    mb: float
    """Rest-frame Bessell B Vega magnitude at phase 0, free of Galactic dust."""
    covariance: Floats
    """Of (mB, x1, c). Like ``t0_err``, it includes any excess χ² and `EXCESS_ERRORS`."""
    noise_errors: Floats
    """Of (t0, mB, x1, c), from the points' and the model's stated errors alone, as in sncosmo."""
    dm15: float
    """Δm15(B) of the fitted model."""
    chi2: float
    ndof: int
    provisional: bool
    """The points do not constrain x1 and c, as on the rise, so a population prior is used."""
    failed_cut: str | None
    """The reason why the fit fails a quality cut other than χ²; None if it fails none."""
    phase_reason: str | None
    """The reason why t0 is too unreliable to give spectra a phase; None if it is reliable."""
    color_reason: str | None
    """The same for c and the color correction. An unreliable t0 implies an unreliable c."""
    outliers: tuple[Outlier, ...]
    """The rejected points."""
    bands: tuple[str, ...]
    dropped_bands: tuple[str, ...]
    """The bands outside `FIT_WAVELENGTH_RANGE`."""

    @property
    def mb_err(self) -> float:
        return float(np.sqrt(self.covariance[0, 0]))

    @property
    def x1_err(self) -> float:
        return float(np.sqrt(self.covariance[1, 1]))

    @property
    def c_err(self) -> float:
        return float(np.sqrt(self.covariance[2, 2]))

    @property
    def n_outliers(self) -> int:
        return len(self.outliers)

    @property
    def passes(self) -> bool:
        """Whether it meets every cut, with the default limit on χ²."""
        return self.failed_cut is None and self.chi2 <= MAX_REDUCED_CHI2 * self.ndof

    @property
    def preference(self) -> tuple[float, float]:
        """The sort key whose minimum is a supernova's preferred fit.

        Passing fits come first, by the error of mB. Fits that fail only on χ² follow, by reduced
        χ². The rest are ordered so that spectra get the best available phases.
        """
        if self.phase_reason:
            return 3.0, self.t0_err
        if self.failed_cut:
            return 2.0, self.t0_err
        return (0.0, self.mb_err) if self.passes else (1.0, self.chi2 / max(self.ndof, 1))


def fit_salt(
    model: SaltModel, curve: LightCurve, z_helio: float, mw_ebv: float, dust: Dust = Dust.SF11_F99
) -> SaltFit:
    """Fit t0, x0, x1 and c to a light curve, with the model covariance and without outliers.

    Parameters
    ----------
    model : SaltModel
    curve : LightCurve
        AB fluxes in the observer's frame, not corrected for dust.
    z_helio : float
        Heliocentric redshift.
    mw_ebv : float
        Galactic E(B-V) in mag, on the scale of Schlafly & Finkbeiner (2011).
    dust : Dust
        The reddening scale and extinction law to apply.

    Returns
    -------
    SaltFit

    Raises
    ------
    CannotDerive
        If the points do not support even a provisional fit.
    """
    fitted_curve = _select_fitted_bands(model, curve, z_helio)
    origin_mjd = float(fitted_curve.mjd[np.argmax(fitted_curve.flux)])
    dropped_bands = tuple(band.name for band in curve.bands if band not in fitted_curve.bands)
    with np.errstate(all="ignore"):  # extreme fluxes overflow, and the fit fails to converge
        problem = FitProblem(
            project_model(model, fitted_curve.bands, z_helio, mw_ebv, dust),
            fitted_curve,
            time=(fitted_curve.mjd - origin_mjd) / (1 + z_helio),
            phases=(model.phases[0], FIT_PHASE_RANGE[1]),
            prior=POPULATION_PRIOR,
            tolerance=0.05,
        )
        minima = search_minima(problem)
        t0, ln_x0, x1, c = minima[0].solution.theta.tolist()
        params = SaltParameters(
            origin_mjd + t0 * (1 + z_helio), float(np.exp(ln_x0)), x1, c, z_helio, mw_ebv
        )
        return _build_fit(model, problem, minima, params, dropped_bands)


def _build_fit(
    model: SaltModel,
    problem: FitProblem,
    minima: Sequence[LocalFit],
    params: SaltParameters,
    dropped_bands: tuple[str, ...],
) -> SaltFit:
    """Add the errors and the quality checks to ``params``, which are those of ``minima[0]``."""
    curve, solution = problem.curve, minima[0].solution
    mb, noise_covariance = _compute_peak_magnitude(model, solution, params.z_helio)
    noise_errors = np.sqrt(noise_covariance.diagonal())
    if noise_errors[0] > MAX_T0_ERR:
        raise CannotDerive(
            f"the points leave the peak's date uncertain by {noise_errors[0]:.0f} days"
        )
    wave = np.array([compute_effective_wavelength(band) for band in curve.bands])[curve.band]
    phase = params.compute_phase(curve.mjd)
    is_valid, is_fitted = curve.detected & ~solution.rejected, curve.detected & solution.used

    is_provisional = minima[0].provisional_reason is not None
    prior_count = np.count_nonzero(POPULATION_PRIOR) if is_provisional else 0
    reduced_chi2 = float(solution.chi2 / (solution.ndof + prior_count))
    covariance = _estimate_covariance(noise_covariance, reduced_chi2, phase[is_fitted])
    errors = np.sqrt(covariance.diagonal())
    if (offset := _find_second_minimum(minima, errors)) is None:
        ambiguity = check_peak_precision(errors[0])
    else:
        covariance += np.diag((offset / 2) ** 2)  # ln x0 stands in for mB: they differ by 8%
        ambiguity = (
            f"A second solution fits about as well, with t0 {offset[0]:+.1f} d, "
            f"x1 {offset[2]:+.1f} and c {offset[3]:+.2f} from this one."
        )
    phase_reason = ambiguity or check_peak_coverage(phase[is_fitted], params.x1, reduced_chi2)
    return SaltFit(
        params=params,
        t0_err=float(np.sqrt(covariance[0, 0])),
        mb=mb,
        covariance=covariance[1:, 1:],
        noise_errors=noise_errors,
        dm15=compute_decline_rate(model, params),
        chi2=solution.chi2,
        ndof=solution.ndof,
        provisional=is_provisional,
        failed_cut=minima[0].provisional_reason
        or find_baseline_offset(curve, phase)
        or find_failed_cut(wave[is_valid], phase[is_valid], params.x1)
        or check_color_range(params.c)
        or ambiguity
        or check_rejection(problem.estimate_rejection_shifts(solution)),
        phase_reason=phase_reason,
        color_reason=phase_reason or check_color(wave[is_fitted], params.c, reduced_chi2),
        outliers=tuple(
            Outlier(
                curve.bands[curve.band[index]].name,
                float(curve.mjd[index]),
                float(curve.flux[index]),
                float(solution.residuals[index]),
            )
            for index in np.flatnonzero(solution.rejected)
        ),
        bands=tuple(curve.bands[index].name for index in np.unique(curve.band[solution.used])),
        dropped_bands=dropped_bands,
    )


def _estimate_covariance(noise_covariance: Floats, reduced_chi2: float, phase: Floats) -> Floats:
    """Add the excess over noise to the covariance of (t0, mB, x1, c), for points at ``phase``."""
    covariance = noise_covariance * max(reduced_chi2, 1.0) + np.diag(EXCESS_ERRORS**2)
    covariance[0, 0] += (EXTRAPOLATION_ERROR * max(phase.min(), -phase.max(), 0.0)) ** 2
    return covariance


def _find_second_minimum(minima: Sequence[LocalFit], errors: Floats) -> Floats | None:
    """Return the offset in theta of the first minimum that the best one's ``errors`` exclude."""
    offsets = (other.solution.theta - minima[0].solution.theta for other in minima[1:])
    return next((row for row in offsets if (np.abs(row) > _DISTINCT_SIGMAS * errors).any()), None)


def _select_fitted_bands(model: SaltModel, curve: LightCurve, z: float) -> LightCurve:
    """Select the points in bands that the model covers, or raise if too few are detections."""
    if not z > -0.01:
        raise CannotDerive(f"z_helio={z} is invalid: it must exceed -0.01")
    if not curve.mjd.size:
        raise CannotDerive("there are no measured fluxes, and limits are not fitted")
    fitted_curve = select_covered_points(model, curve, z, FIT_WAVELENGTH_RANGE)
    if not fitted_curve.bands:
        low, high = FIT_WAVELENGTH_RANGE
        band_names = ", ".join(band.name for band in curve.bands)
        raise CannotDerive(
            f"no band ({band_names}) is at {low:.0f} to {high:.0f} Å in the rest frame"
        )
    detection_mjd = fitted_curve.mjd[fitted_curve.detected]
    if not detection_mjd.size:
        raise CannotDerive(f"every point in the fitted bands is under S/N {MIN_SNR:.0f}")
    if detection_mjd.size < MIN_DETECTIONS or np.ptp(detection_mjd) < 0.5:
        raise TooFewPoints(
            f"a fit needs {MIN_DETECTIONS} detections in the fitted bands, on two nights or more"
        )
    return fitted_curve


def _compute_peak_magnitude(
    model: SaltModel, solution: FitSolution, z_helio: float
) -> tuple[float, Floats]:
    """Compute mB, and the covariance of (t0 in observer-frame days, mB, x1, c)."""
    b_band = load_bessell_band("B")
    peak_time = solution.theta[:1].copy()
    row = compute_fluxes(
        project_at_rest(model, b_band), np.zeros(1, np.int64), peak_time, solution.theta
    )[0]
    if not row[0] > 0:
        raise CannotDerive("the fitted model has no positive B flux at its peak")
    jacobian = np.diag([1 + z_helio, 0.0, 1.0, 1.0])
    jacobian[1, 1:] = -row[2:] / row[0] / LN_PER_MAG
    mb = float(convert_to_magnitude(row[0])) - b_band.ab_offsets["vega"]
    return mb, jacobian @ solution.covariance @ jacobian.T
