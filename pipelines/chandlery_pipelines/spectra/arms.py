"""Joining a spectrograph's arms, or one night's grating settings, into one spectrum."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import CannotDerive
from chandlery_pipelines.spectra.means import compute_mean_flux
from chandlery_pipelines.spectra.prepare import ArmJoint, RestSpectrum, rescale_errors

MAX_TIME_SPAN = 0.25
"""Maximum days between the first arm and the last."""
MIN_OFFSET = 250.0
"""Å by which both ends of an arm must be redder than the previous arm's; less is a repeat."""
MAX_GAP = 20.0
"""Å. Across a wider gap two flux scales cannot be matched, so the arms are not joined."""

_MATCH_WINDOW = 150.0  # Å on each side of the joint
_MIN_OVERLAP = 20.0  # Å
_MAX_MATCH_ERR = 0.03
_END_WIDTH = 40.0  # Å
_MAX_STEP = 0.25  # in ln f: the most that supernova features change between adjacent ends
_STEP_SCATTER = 0.11  # in ln f: 68% of such changes in real spectra near maximum
_CALIBRATION_SCATTER = 0.2  # in ln f: 68% of the scales between the arms of CSP spectra
_UNMATCHED_MESSAGE = (
    "the night's arms have no signal where they meet, so their flux scales cannot be matched: "
    "reject one, or ingest a joined spectrum"
)
_ARM_SUFFIX = re.compile(r"[\s_/-]+(b|r|blue|red|uvb|vis|nir)$")


@dataclass(frozen=True, slots=True)
class Exposure:
    """The metadata that determine whether two spectra are arms of one."""

    instrument: str | None
    mjd: float
    blue: float
    """The first good wavelength, Å."""
    red: float


def group_arms(exposures: Sequence[Exposure]) -> list[list[int]]:
    """Group one supernova's exposures into spectra: lists of indices, ordered from blue to red.

    Arms come from one instrument in one night, and each continues the previous one's wavelength
    range. Among several candidates the bluest setting is chosen, then the exposure nearest in time.
    """
    ungrouped = sorted(range(len(exposures)), key=lambda i: (exposures[i].blue, exposures[i].mjd))
    groups = []
    while ungrouped:
        group = [ungrouped.pop(0)]
        while candidates := [
            i for i in ungrouped if _is_next_arm([exposures[j] for j in group], exposures[i])
        ]:
            previous = exposures[group[-1]]
            group.append(min(candidates, key=lambda i: _compute_sort_key(previous, exposures[i])))
            ungrouped.remove(group[-1])
        groups.append(group)
    return groups


def _compute_sort_key(previous: Exposure, arm: Exposure) -> tuple[float, float]:
    return (arm.blue - previous.blue) // MIN_OFFSET, abs(arm.mjd - previous.mjd)


def _is_next_arm(group: Sequence[Exposure], arm: Exposure) -> bool:
    previous = group[-1]
    return (
        all(abs(arm.mjd - other.mjd) <= MAX_TIME_SPAN for other in group)
        and previous.blue + MIN_OFFSET <= arm.blue <= previous.red + MAX_GAP
        and arm.red >= previous.red + MIN_OFFSET
        and _strip_arm_suffix(arm.instrument) == _strip_arm_suffix(previous.instrument)
    )


def _strip_arm_suffix(instrument: str | None) -> str:
    """Normalise an instrument's name, so that ``LRIS-B`` and ``LRIS-R`` compare equal."""
    return _ARM_SUFFIX.sub("", (instrument or "").lower())


def join_arms(arms: Sequence[RestSpectrum]) -> RestSpectrum:
    """Join ``arms`` into one spectrum on the flux scale of the bluest."""
    return reduce(_join_pair, sorted(arms, key=lambda arm: arm.wave[0]))


def compute_joint_variance(spectrum: RestSpectrum, wave: Floats) -> Floats:
    """Compute the variance of ln(flux scale) at rest-frame ``wave``, relative to the bluest arm."""
    variance = np.zeros(len(wave))
    for joint in spectrum.joints:
        variance[wave >= joint.wave] += joint.scale_err**2
    return variance


def _join_pair(blue: RestSpectrum, red: RestSpectrum) -> RestSpectrum:
    if red.wave[0] - blue.wave[-1] > 2 * MAX_GAP:
        raise CannotDerive(_UNMATCHED_MESSAGE)
    # An arm's quality is lowest at its end, so the joint is at the middle of the overlap.
    joint = (blue.wave[-1] + red.wave[0]) / 2
    scale, scale_err = _compute_scale(rescale_errors(blue), rescale_errors(red), joint)
    keep_blue, keep_red = blue.wave < joint, red.wave >= joint
    return RestSpectrum(
        wave=np.concatenate((blue.wave[keep_blue], red.wave[keep_red])),
        flux=np.concatenate((blue.flux[keep_blue], scale * red.flux[keep_red])),
        flux_err=np.concatenate((blue.flux_err[keep_blue], scale * red.flux_err[keep_red])),
        z=blue.z,
        estimated_errors=blue.estimated_errors or red.estimated_errors,
        joints=(*blue.joints, ArmJoint(float(joint), float(scale_err))),
    )


def _compute_scale(blue: RestSpectrum, red: RestSpectrum, joint: float) -> tuple[float, float]:
    """Compute the red arm's scale factor and its relative error.

    The factor is 1 if the arm's own calibration is more reliable than the match.
    """
    half_width = min(blue.wave[-1] - joint, _MATCH_WINDOW)
    if 2 * half_width >= _MIN_OVERLAP:
        ratio, ratio_err = _compute_flux_ratio(
            blue, joint - half_width, red, joint - half_width, 2 * half_width
        )
        if ratio_err < _MAX_MATCH_ERR or abs(np.log(ratio)) > 3 * ratio_err:
            return ratio, max(ratio_err, _measure_mismatch(blue, red, joint, half_width))
        if np.isfinite(ratio):
            return 1.0, _estimate_calibration_error(ratio, ratio_err)
    ratio, ratio_err = _compute_flux_ratio(
        blue, blue.wave[-1] - _END_WIDTH, red, red.wave[0], _END_WIDTH
    )
    if np.isnan(ratio):
        raise CannotDerive(_UNMATCHED_MESSAGE)
    match_err = np.hypot(ratio_err, _STEP_SCATTER)
    if abs(np.log(ratio)) > _MAX_STEP + 3 * ratio_err:
        return ratio, match_err
    return 1.0, _estimate_calibration_error(ratio, match_err)


def _measure_mismatch(blue: RestSpectrum, red: RestSpectrum, joint: float, width: float) -> float:
    """Measure half the change of ln(scale) across ``joint``; 0 if noise explains it.

    The calibration of an arm is worst at its end, so real arms disagree in slope too.
    """
    below, below_err = _compute_flux_ratio(blue, joint - width, red, joint - width, width)
    above, above_err = _compute_flux_ratio(blue, joint, red, joint, width)
    change = abs(np.log(above / below))
    return change / 2 if change > 2 * np.hypot(below_err, above_err) else 0.0


def _estimate_calibration_error(ratio: float, ratio_err: float) -> float:
    """Estimate the error of leaving an arm unscaled: the bound on |ln(scale)| at 68%."""
    gain = _CALIBRATION_SCATTER**2 / (_CALIBRATION_SCATTER**2 + ratio_err**2)
    offset, width = gain * abs(np.log(ratio)), np.sqrt(gain) * ratio_err
    # Far from zero the posterior has only one tail beyond the bound, and 32% of it lies past 0.47σ.
    return max(np.hypot(offset, width), offset + 0.47 * width)


def _compute_flux_ratio(
    blue: RestSpectrum, blue_start: float, red: RestSpectrum, red_start: float, width: float
) -> tuple[float, float]:
    """Compute the ratio of two mean fluxes and its relative error; NaN unless both are positive."""
    (blue_mean,), (blue_err,) = compute_mean_flux(
        blue, np.array([blue_start]), np.array([blue_start + width])
    )
    (red_mean,), (red_err,) = compute_mean_flux(
        red, np.array([red_start]), np.array([red_start + width])
    )
    if not (blue_mean > 0 and red_mean > 0):
        return np.nan, np.nan
    return blue_mean / red_mean, np.hypot(blue_err / blue_mean, red_err / red_mean)
