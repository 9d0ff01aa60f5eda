"""What a spectrum of a target would add, as a level and in sentences."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal, get_args

from chandlery.targets.selection import get_current_mjd
from chandlery.targets.target import Target

Level = Literal["urgent", "high", "medium", "low", "none"]
LEVELS: tuple[Level, ...] = get_args(Level)

type _Finding = tuple[Level, str]
"""The highest level that a fact allows, and the sentence that states it."""

_URGENT_NIGHT_COUNT = 2
_NIGHT_LENGTH_DAYS = 0.5
_MAX_RISE_DAYS = 25
_MAX_PHOTOMETRY_GAP_DAYS = 10
_RECENT_SPECTRUM_DAYS = 3


@dataclass(frozen=True, slots=True)
class Priority:
    level: Level
    explanation: str


def assign_priority(target: Target, obstacle: str | None = None) -> Priority:
    """Assign the lowest level that any finding allows.

    ``obstacle`` is the sentence that says why ``target`` cannot be observed, if it cannot.
    """
    findings: list[_Finding] = [("none", obstacle)] if obstacle else []
    if target.needed:
        findings += [*_assess_window(target), *_assess_cuts(target), _assess_spectra(target)]
    elif target.cut is None:
        findings.append(("none", "It already has a good spectrum in its window."))
    else:
        findings.append(("none", f"It would not enter the sample. {target.reason}"))
    level = max((level for level, _ in findings), key=LEVELS.index)
    return Priority(level, " ".join(sentence for _, sentence in findings))


def _assess_window(target: Target) -> Iterator[_Finding]:
    night_count = target.nights_left
    nights = f"{night_count} night{'' if night_count == 1 else 's'}"
    if night_count is None:
        age = "unknown"
        if target.phase is not None:
            age = f"roughly {target.phase:+.0f} ± {target.phase_err:.0f} d"
        yield "medium", f"Its age is {age}. {target.forecast_reason}"
        detected_days = target.mjd - (target.first_mjd or target.mjd)
        if detected_days > _MAX_RISE_DAYS + target.cuts.age + target.cuts.window:
            yield "low", f"It was first detected {detected_days:.0f} d ago: probably too old."
    elif (target.days_left or 0) <= 0:
        yield "low", "Its window has probably closed."
    elif (target.opens_in or 0) > _NIGHT_LENGTH_DAYS:
        yield "medium", f"Its window opens in {target.opens_in:.1f} d, for {nights}."
    else:
        level: Level = "urgent" if night_count <= _URGENT_NIGHT_COUNT else "high"
        state = "opens within hours" if target.opens_in else "is open"
        yield level, f"Its window {state}, with {nights} left."


def _assess_cuts(target: Target) -> Iterator[_Finding]:
    doubts = list(_find_doubts(target))
    if doubts:
        yield "low", f"It may not enter the sample: {'; '.join(doubts)}."
    elif target.has_salt_fit:
        yield "urgent", "Its redshift and color pass the sample's cuts."
    elif target.is_dated:
        yield "urgent", "Its provisional redshift and color are consistent with the sample's cuts."
    if target.z_helio is None:
        estimate = f" (about {target.z_phase:.3f} by its brightness)" if target.is_dated else ""
        yield "urgent", f"It needs a redshift{estimate}."


def _find_doubts(target: Target) -> Iterator[str]:
    """Compare estimates with the cuts that ``survey.screen`` waives or cannot apply yet."""
    cuts = target.cuts
    redshift = target.z_cmb or (target.z_phase if target.is_dated else None)
    if redshift is not None:
        margin = 0 if target.z_helio else 2 * (target.z_phase_err or 0)
        if cuts.z_min is not None and redshift + margin <= cuts.z_min:
            yield f"its redshift is below {cuts.z_min:g}"
        if cuts.z_max is not None and redshift - margin > cuts.z_max:
            yield f"its redshift is above {cuts.z_max:g}"
    if target.is_dated and target.c and cuts.max_color is not None and target.c >= cuts.max_color:
        yield f"its color c is about {target.c:.2f}"
    if target.reduced_chi2 and cuts.max_chi2 is not None and target.reduced_chi2 > cuts.max_chi2:
        yield f"its light curve has a reduced χ² of {target.reduced_chi2:.1f}"
    if target.first_mjd and target.t0 and target.is_dated and target.first_mjd > target.t0 + 5:
        yield "its light curve starts over 5 d after maximum"
    # A plan for a future night must not count the days until then as a gap.
    gap_days = min(target.mjd, get_current_mjd()) - (target.last_mjd or target.mjd)
    if gap_days > _MAX_PHOTOMETRY_GAP_DAYS:
        yield f"its last detection is {gap_days:.0f} d old"


def _assess_spectra(target: Target) -> _Finding:
    if target.window_spectrum_count and target.has_salt_fit:
        return "urgent", f"Its spectra in the window are unusable: {target.reason}"
    if target.window_spectrum_count:
        return "low", "It has a spectrum in its window, which cannot be checked without a SALT fit."
    if target.last_spectrum_mjd is None:
        return "urgent", "It has no spectrum."
    if target.is_dated:
        return "urgent", "It has no spectrum in its window."
    days_ago = target.mjd - target.last_spectrum_mjd
    level: Level = "low" if days_ago < _RECENT_SPECTRUM_DAYS else "urgent"
    return level, f"Its last spectrum is from MJD {target.last_spectrum_mjd:.1f}."
