"""A supernova's Si II velocity, its gradient and three classifications, from all its spectra."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from chandlery_pipelines.arrays import Floats

_VELOCITY_PHASES = (-7.0, 7.0)
_PEW_PHASES = (-5.0, 5.0)
_GRADIENT_PHASES = (-2.5, 14.0)
_MIN_BASELINE = 4.0
"""Minimum days between the first and last spectrum of a gradient fit."""
_MAX_FIRST_PHASE = 5.0
"""Days. The minimum moves faster once Fe II blends in, so late spectra overstate a gradient."""

_GRADIENT_THRESHOLD = 70.0
"""km/s per day: the class boundary of Benetti et al. (2005), and the slope prior's mean and σ."""
_VELOCITY_FLOOR = 50.0
"""km/s: the scatter between good spectra of one night, in excess of their noise."""
_CURVATURE = 5.0
"""km/s per day²: the deviation of the velocity from a straight line through maximum."""
_MAX_SPEED, _MAX_SPEED_SLOPE = 17_000.0, 500.0
"""km/s from maximum on, and km/s more for each day before: above every CfA and CSP supernova."""
_MIN_PEW_BY_SPEED = ((11_000.0, 14_000.0), (0.0, 60.0))
"""km/s and Å. Fast Si II 6355 is also broad, so a fast and weak trough is another line."""


class EpochMeasurement(NamedTuple):
    """One indicator's value and errors in one spectrum, at ``phase`` days from B maximum."""

    phase: float
    measured: float
    measured_err: float
    noise_err: float


class Estimate(NamedTuple):
    measured: float
    measured_err: float


@dataclass(frozen=True, slots=True)
class SpectralClasses:
    """A field is None if the spectra do not determine it."""

    v_max_si6355: float | None
    v_max_si6355_err: float | None
    v_gradient_si6355: float | None
    v_gradient_si6355_err: float | None
    pew_si5972: float | None
    pew_si6355: float | None
    branch: str | None
    wang: str | None
    benetti: str | None


def classify_supernova(
    v_abs_si6355: Sequence[EpochMeasurement],
    pew_si5972: Sequence[EpochMeasurement],
    pew_si6355: Sequence[EpochMeasurement],
    dm15: float | None,
    phases_without_5972: Sequence[float] = (),
) -> SpectralClasses:
    """Classify a supernova from its Si II measurements and Δm15.

    ``phases_without_5972`` are the phases of good spectra in which Si II 5972 is undetected.
    """
    misidentified_phases = _find_misidentified_phases(v_abs_si6355, pew_si6355)
    v_abs_si6355, pew_si5972, pew_si6355 = (
        [epoch for epoch in epochs if epoch.phase not in misidentified_phases]
        for epochs in (v_abs_si6355, pew_si5972, pew_si6355)
    )
    velocity, gradient = fit_velocity_at_maximum(v_abs_si6355), fit_velocity_gradient(v_abs_si6355)
    mean_pew_5972, mean_pew_6355 = _compute_mean_pew(pew_si5972), _compute_mean_pew(pew_si6355)
    is_5972_undetected = any(
        _PEW_PHASES[0] <= phase <= _PEW_PHASES[1] for phase in phases_without_5972
    )
    return SpectralClasses(
        v_max_si6355=velocity.measured if velocity else None,
        v_max_si6355_err=velocity.measured_err if velocity else None,
        v_gradient_si6355=gradient.measured if gradient else None,
        v_gradient_si6355_err=gradient.measured_err if gradient else None,
        pew_si5972=mean_pew_5972,
        pew_si6355=mean_pew_6355,
        branch=get_branch_class(mean_pew_5972 or 0, mean_pew_6355)
        if mean_pew_6355 and (mean_pew_5972 or is_5972_undetected)
        else None,
        wang=get_wang_class(velocity.measured) if velocity else None,
        benetti=get_benetti_class(gradient, dm15),
    )


def fit_velocity_at_maximum(epochs: Sequence[EpochMeasurement]) -> Estimate | None:
    """Fit a line to the velocities within 7 days of maximum, and return its intercept in km/s.

    A prior on the slope makes a single spectrum sufficient, with an error that grows with phase.
    """
    phase, velocity, total_err, noise_err = _select_phase_range(epochs, *_VELOCITY_PHASES)
    if not len(phase):
        return None
    error = np.sqrt(noise_err**2 + _VELOCITY_FLOOR**2 + (_CURVATURE * phase**2) ** 2)
    coefficients, covariance = _fit_line(phase, velocity, error, use_prior=True)
    # The redshift error is common to all spectra, so it does not average down.
    common_variance = np.median(total_err**2 - noise_err**2)
    return Estimate(float(coefficients[0]), float(np.sqrt(covariance[0, 0] + common_variance)))


def fit_velocity_gradient(epochs: Sequence[EpochMeasurement]) -> Estimate | None:
    """Fit the gradient after maximum, in km/s per day. It is positive as the absorption slows."""
    phase, velocity, _, noise_err = _select_phase_range(epochs, *_GRADIENT_PHASES)
    if not len(phase) or np.ptp(phase) < _MIN_BASELINE or phase.min() > _MAX_FIRST_PHASE:
        return None
    coefficients, covariance = _fit_line(
        phase, velocity, np.hypot(noise_err, _VELOCITY_FLOOR), use_prior=False
    )
    return Estimate(float(coefficients[1]), float(np.sqrt(covariance[1, 1])))


def get_branch_class(pew_si5972: float, pew_si6355: float) -> str:
    """Return cool, broad line, shallow silicon or core normal (Branch et al. 2006); pEWs in Å."""
    if pew_si5972 > 30:
        return "CL"
    return "BL" if pew_si6355 > 105 else "SS" if pew_si6355 < 70 else "CN"


def get_wang_class(velocity: float) -> str:
    """Return high velocity or normal (Wang et al. 2009); ``velocity`` is in km/s at maximum."""
    return "HV" if velocity < -12_200 else "N"


def get_benetti_class(gradient: Estimate | None, dm15: float | None) -> str | None:
    """Return faint, high velocity gradient or low velocity gradient (Benetti et al. 2005)."""
    if dm15 is not None and dm15 > 1.5:
        return "FAINT"
    if dm15 is None or gradient is None:
        return None
    if gradient.measured_err > max(
        _GRADIENT_THRESHOLD / 2, abs(gradient.measured - _GRADIENT_THRESHOLD)
    ):
        return None
    return "HVG" if gradient.measured >= _GRADIENT_THRESHOLD else "LVG"


def _find_misidentified_phases(
    velocities: Sequence[EpochMeasurement], pews: Sequence[EpochMeasurement]
) -> set[float]:
    """Find the phases of the spectra whose trough is too fast to be photospheric Si II 6355."""
    pew_by_phase = {epoch.phase: epoch.measured for epoch in pews}
    return {
        epoch.phase
        for epoch in velocities
        if -epoch.measured > _MAX_SPEED - _MAX_SPEED_SLOPE * min(epoch.phase, 0)
        or pew_by_phase.get(epoch.phase, np.inf) < np.interp(-epoch.measured, *_MIN_PEW_BY_SPEED)
    }


def _select_phase_range(
    epochs: Sequence[EpochMeasurement], min_phase: float, max_phase: float
) -> Floats:
    return np.reshape(
        [epoch for epoch in epochs if min_phase <= epoch.phase <= max_phase], (-1, 4)
    ).T


def _compute_mean_pew(epochs: Sequence[EpochMeasurement]) -> float | None:
    phase, pew, total_err, _ = _select_phase_range(epochs, *_PEW_PHASES)
    # A pEW changes by about 1 Å per day, so spectra nearer to maximum get more weight.
    return float(np.average(pew, weights=1 / (total_err**2 + phase**2 + 1))) if len(pew) else None


def _fit_line(
    phase: Floats, velocity: Floats, error: Floats, use_prior: bool
) -> tuple[Floats, Floats]:
    """Return (intercept, slope) and their covariance, scaled by the reduced χ² if over 1."""
    design = np.column_stack((1 / error, phase / error))
    target = velocity / error
    if use_prior:
        design, target = np.vstack((design, (0, 1 / _GRADIENT_THRESHOLD))), np.append(target, 1)
    covariance = np.linalg.inv(design.T @ design)
    coefficients = covariance @ design.T @ target
    chi2 = ((design @ coefficients - target) ** 2).sum()
    return coefficients, covariance * max(chi2 / max(len(target) - 2, 1), 1)
