"""The names, units and valid phases of all indicators, including those of plug-ins."""

import hashlib
import inspect
import logging
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from difflib import get_close_matches
from functools import cache
from importlib import import_module
from importlib.metadata import EntryPoint, entry_points
from pathlib import Path

from chandlery_pipelines.errors import CannotDerive, ChandleryError
from chandlery_pipelines.lines.features import DEFAULT_PHASES, FEATURES, Feature, Span

log = logging.getLogger(__name__)

ENTRY_POINT_GROUP = "chandlery.indicators"


@dataclass(frozen=True, slots=True)
class Indicator:
    name: str
    unit: str
    """In Astropy's notation; empty if dimensionless."""
    description: str
    phases: Span = DEFAULT_PHASES
    """Days from B maximum over which the indicator is valid."""
    predictor: bool = True
    """False for a flux, which depends directly on the distance that is to be predicted."""
    local: bool = False
    """True if measured relative to the neighbouring flux, and so nearly independent of dust."""
    function: Callable[..., float] | None = None
    """A plug-in's function from rest-frame wavelengths in Å and smoothed f_λ to a number."""
    version: str = ""
    """Changes when a plug-in's source or release does."""


QUOTIENTS = {
    "r_ca": ("h_peak_ca3945", "h_blue_ca3945"),
    "r_si": ("d_abs_si5972", "d_abs_si6355"),
    "r_sis": ("h_peak_si6355", "h_peak_s5640"),
    "r_s_si": ("pew_s5500", "pew_si5972"),
    "r_si_fe": ("pew_si5972", "pew_fe4800"),
    "r_si_pew": ("pew_si5972", "pew_si6355"),
}
"""Blondin et al. (2011), eqs. 16, 18, 19, 21 and 22, and the Si II ratio of He et al. (2018)."""

BAND_RATIOS = {"r_cas": ((3887, 4012), (3620, 3716)), "r_siss": ((5500, 5700), (6200, 6450))}
"""Ratios of the flux integrated between rest-frame wavelengths: eqs. 17 and 20."""

_QUANTITIES = {
    "v_abs": ("km / s", "Velocity of the flux minimum"),
    "v_peak": ("km / s", "Velocity of the red flux maximum"),
    "d_abs": ("", "Relative depth"),
    "fwhm": ("Angstrom", "Full width at half depth"),
    "pew": ("Angstrom", "Pseudo-equivalent width"),
    "h_blue": ("", "Flux, in the file's unit, at the blue end"),
    "h_peak": ("", "Flux, in the file's unit, at the red end"),
}
# The names of the light-curve predictors are reserved.
_VALID_NAME = re.compile(r"(?!(?:dm15|mass_step|score\d+)$)[a-z][a-z0-9_]{2,39}")


def list_quantities(feature: Feature) -> list[str]:
    """List the quantities of ``feature``. A blend has no single trough; half a doublet, no pEW."""
    line_quantities = ["v_abs", "v_peak", "d_abs", "fwhm"] if feature.line else []
    return [*line_quantities, *(["pew"] if feature.has_pew else []), "h_blue", "h_peak"]


def _build_feature_indicators() -> Iterator[Indicator]:
    for feature in FEATURES.values():
        for quantity in list_quantities(feature):
            unit, quantity_description = _QUANTITIES[quantity]
            name, description = (
                f"{quantity}_{feature.name}",
                f"{quantity_description} of {feature.label}",
            )
            local = not quantity.startswith("h_")
            yield Indicator(name, unit, description, feature.phases, predictor=local, local=local)


def _build_built_in_indicators() -> dict[str, Indicator]:
    indicators = {indicator.name: indicator for indicator in _build_feature_indicators()}
    for name, (numerator, denominator) in QUOTIENTS.items():
        starts, ends = zip(
            indicators[numerator].phases, indicators[denominator].phases, strict=True
        )
        phases = max(starts), min(ends)
        indicators[name] = Indicator(
            name, "", f"{numerator} / {denominator}", phases, local=indicators[numerator].local
        )
    for name, ((a, b), (c, d)) in BAND_RATIOS.items():
        indicators[name] = Indicator(
            name, "", f"Flux from {a} to {b} Å over that from {c} to {d} Å"
        )
    return indicators


BUILT_IN: Mapping[str, Indicator] = _build_built_in_indicators()


def list_dependent_indicators(name: str) -> list[str]:
    """List indicator ``name``, or the indicators of feature ``name``, and their quotients."""
    if name in FEATURES:
        direct_names = [f"{quantity}_{name}" for quantity in list_quantities(FEATURES[name])]
    else:
        direct_names = [name]
    return direct_names + [
        ratio for ratio, parts in QUOTIENTS.items() if not set(direct_names).isdisjoint(parts)
    ]


def check_indicator_names(known_names: Collection[str], names: Iterable[str]) -> None:
    """Raise ChandleryError, with close matches, if one of ``names`` is not in ``known_names``."""
    for name in names:
        if name not in known_names:
            close_matches = get_close_matches(name, sorted(known_names))
            hint = f" Did you mean {' or '.join(close_matches)}?" if close_matches else ""
            raise ChandleryError(f"There is no indicator {name}.{hint}")


@cache
def load_indicators() -> Mapping[str, Indicator]:
    """Load the built-in indicators, then those that installed packages register, by name."""
    indicators = dict(BUILT_IN)
    for entry in sorted(entry_points(group=ENTRY_POINT_GROUP), key=lambda entry: entry.name):
        if entry.name in indicators.keys() | FEATURES.keys() or not _VALID_NAME.fullmatch(
            entry.name
        ):
            log.warning(
                "The indicator %r (%s) is ignored: a name must be new, and have 3 to 40 "
                "lower-case letters, digits and underscores.",
                entry.name,
                entry.value,
            )
        else:
            indicators[entry.name] = _load_entry_point(entry)
    return indicators


def _load_entry_point(entry: EntryPoint) -> Indicator:
    try:
        function = entry.load()
        source = Path(inspect.getfile(import_module(entry.module))).read_bytes()
        min_phase, max_phase = map(float, getattr(function, "phases", DEFAULT_PHASES))
    except Exception as error:
        # A broken plug-in must not stop the survey: the error becomes its indicator's reason.
        reason = f"{entry.value} cannot be loaded: {error!r}"

        def raise_load_error(*_: object) -> float:
            raise CannotDerive(reason)

        return Indicator(entry.name, "", reason, function=raise_load_error)
    release = entry.dist.version if entry.dist else ""
    return Indicator(
        entry.name,
        str(getattr(function, "unit", "")),
        (inspect.getdoc(function) or entry.value).splitlines()[0],
        (min_phase, max_phase),
        function=function,
        version=f"{entry.value} {release} {hashlib.sha256(source).hexdigest()[:16]}",
    )
