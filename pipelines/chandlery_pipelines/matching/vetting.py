"""Vetting: does each spectrum look like its supernova, at that redshift and phase?

The thresholds are set on faults injected into real spectra, by ``benchmarks/vetting.py``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.constants import SPEED_OF_LIGHT
from chandlery_pipelines.matching.correlation import Estimate, estimate_parameters, match_templates
from chandlery_pipelines.matching.flattening import FlatSpectra
from chandlery_pipelines.matching.templates import Templates

_SEARCH_RANGE, _UNSHIFTED_RANGE = 0.06, 0.01
"""In z, on either side of the adopted redshift."""
_MIN_CORRELATION, _CERTAIN_CORRELATION = 0.55, 0.8
_TEMPLATE_PHASES = (-15.0, 30.0)
"""Days. Outside them a real spectrum may match poorly, so only a certain match is evidence."""
_MIN_OVERLAP = 0.4
"""In ln λ (Blondin & Tonry 2007). Of a shorter spectrum too, only a certain match counts."""

_SHIFT_RANGE = (-0.021, 0.016)
"""In z, of the features relative to the templates. The fastest ejecta are the bluest."""
_MAX_REST_FRAME_SHIFT, _MIN_REST_FRAME_Z = -0.012, 0.015
"""Beyond both, a spectrum that matches near z = 0 is suspect. Fast ejecta mimic smaller shifts."""
_MAX_SHIFT_FROM_OTHERS = 0.012

_MAX_PHASE_SIGMAS = 1.9
_PECULIARITY = 2.5
"""Days by which all of a supernova's spectra typically look older or younger than the templates."""
_MAX_PECULIARITY = 5.0
_LATE_PHASE, _LATE_SCATTER = 15.0, 0.4
"""After this phase spectra evolve slowly, and a matched phase scatters by this many days a day."""

_NEIGHBOUR_DAYS = 5.0
_TEMPLATE_WEIGHT = 0.7
"""The weight of the templates' prediction, where another spectrum at the same phase has 1."""


@dataclass(frozen=True, slots=True)
class Expectation:
    """The adopted heliocentric redshift of a supernova, and the error in days of its phases."""

    z: float
    z_err: float = 0.0
    phase_err: float = 0.0


def match_spectrum(spectrum: FlatSpectra, templates: Templates, z: float) -> Estimate | None:
    """Match one spectrum, de-redshifted by ``z``. The estimate's ``z`` is the remaining shift."""

    def estimate_between(z_min: float, z_max: float) -> Estimate | None:
        matches = match_templates(spectrum, templates.spectra, z_min, z_max)
        return estimate_parameters(matches, templates.phases)

    # A rest-frame spectrum that is de-redshifted again is shifted by -z / (1 + z).
    estimate = estimate_between(min(-_SEARCH_RANGE, _SHIFT_RANGE[0] - z / (1 + z)), _SEARCH_RANGE)
    if estimate and estimate.correlation < _CERTAIN_CORRELATION:
        # A weak peak elsewhere is no evidence against an adequate one at the adopted redshift.
        unshifted = estimate_between(-_UNSHIFTED_RANGE, _UNSHIFTED_RANGE)
        if unshifted and unshifted.correlation >= _MIN_CORRELATION:
            return unshifted
    return estimate


def find_faults(
    estimates: Sequence[Estimate | None], phases: Floats, expectation: Expectation
) -> list[str | None]:
    """Give the reason why each of one supernova's spectra is suspect, or None if it is not.

    ``estimates`` are from `match_spectrum`, and ``phases`` from the light curve, NaN if unknown. A
    spectrum that is too short to match is not suspect.
    """
    faults = [
        _check_against_templates(estimate, phase, expectation) if estimate else None
        for estimate, phase in zip(estimates, phases, strict=True)
    ]
    candidates = [
        (index, estimate)
        for index, estimate in enumerate(estimates)
        if estimate and not faults[index] and _is_conclusive(estimate, phases[index])
        if np.isfinite(phases[index])
    ]
    shifts, matched_phases = np.reshape([(e.z, e.phase) for _, e in candidates], (-1, 2)).T
    candidate_phases = phases[[index for index, _ in candidates]]
    weights = np.exp(-0.5 * (np.subtract.outer(*[candidate_phases] * 2) / _NEIGHBOUR_DAYS) ** 2)
    np.fill_diagonal(weights, 0)
    phase_offsets = (matched_phases - candidate_phases).clip(-_MAX_PECULIARITY, _MAX_PECULIARITY)
    for (index, estimate), row in zip(candidates, weights, strict=True):
        faults[index] = _check_phase(
            estimate, phases[index], expectation, phase_offsets, row
        ) or _check_shift_from_others(estimate, shifts[row > math.exp(-2)])
    return faults


def _is_conclusive(estimate: Estimate, phase: float) -> bool:
    """Whether a mismatch is evidence of a fault, rather than of the templates' limits."""
    first_phase, last_phase = _TEMPLATE_PHASES
    return (first_phase <= phase <= last_phase and estimate.overlap >= _MIN_OVERLAP) or (
        estimate.correlation > _CERTAIN_CORRELATION and estimate.phase <= last_phase
    )


def _check_against_templates(
    estimate: Estimate, phase: float, expectation: Expectation
) -> str | None:
    if not _is_conclusive(estimate, phase):
        return None
    z, shift = expectation.z, estimate.z
    is_shifted = not (
        _SHIFT_RANGE[0] - 2 * expectation.z_err <= shift <= _SHIFT_RANGE[1] + 2 * expectation.z_err
    )
    if estimate.correlation < (_CERTAIN_CORRELATION if is_shifted else _MIN_CORRELATION):
        return (
            f"It does not match a Type Ia supernova at z = {z:.4f}: it may be the host galaxy, "
            "another object or mostly noise."
        )
    matched_z = (1 + z) * (1 + shift) - 1
    is_near_zero = _SHIFT_RANGE[0] < matched_z < min(0.4 * z, _SHIFT_RANGE[1])
    if is_near_zero and shift < _MAX_REST_FRAME_SHIFT and z > _MIN_REST_FRAME_Z:
        return (
            f"It matches at z = {matched_z:.3f}, not {z:.4f}. If it is already in the rest frame, "
            "ingest it again with --frame rest."
        )
    if is_shifted and abs(shift - z) < _UNSHIFTED_RANGE:
        return (
            f"It matches at z = {matched_z:.3f}, not {z:.4f}. If it was read as a rest-frame "
            "spectrum but is none, ingest it again with --frame observer."
        )
    if is_shifted:
        return (
            f"It matches at z = {matched_z:.3f}, not {z:.4f}: the redshift may be wrong, or it may "
            "be of another supernova."
        )
    return None


def _check_phase(
    estimate: Estimate, phase: float, expectation: Expectation, offsets: Floats, weights: Floats
) -> str | None:
    """Compare the phases, allowing for the ``offsets`` that neighbouring spectra have too."""
    total_weight = weights.sum() + _TEMPLATE_WEIGHT
    expected_phase = phase + weights @ offsets / total_weight
    error = math.hypot(
        estimate.phase_err,
        expectation.phase_err,
        _PECULIARITY * math.sqrt(_TEMPLATE_WEIGHT / total_weight),
        _LATE_SCATTER * max(min(phase, estimate.phase) - _LATE_PHASE, 0),
    )
    is_consistent = abs(estimate.phase - expected_phase) <= _MAX_PHASE_SIGMAS * error
    if is_consistent or abs(estimate.phase - phase) <= estimate.phase_err:
        return None
    return (
        f"It matches a phase of {round(estimate.phase):+} d, not {phase:+.1f} d: its date or the "
        "light curve's peak may be wrong, or it may be of another supernova."
    )


def _check_shift_from_others(estimate: Estimate, other_shifts: Floats) -> str | None:
    """Compare with the median of the neighbouring spectra, in which the templates have one vote."""
    if not len(other_shifts):
        return None
    votes = sorted([0.0, *other_shifts])
    difference = estimate.z - (votes[len(votes) // 2] + votes[(len(votes) - 1) // 2]) / 2
    if abs(difference) <= _MAX_SHIFT_FROM_OTHERS:
        return None
    return (
        f"Its features are shifted by {SPEED_OF_LIGHT * difference:+,.0f} km/s from those of the "
        "supernova's other spectra: it may be of another supernova."
    )
