"""Conversion of wavelengths to Å and fluxes to f_λ, from units as observers spell them."""

import re
import unicodedata
from functools import lru_cache

import numpy as np

from chandlery_pipelines.arrays import Floats
from chandlery_pipelines.errors import BadFile

_ANGSTROMS_PER_UNIT = (
    (r"a|aa|å|ang|[aå]ngstr(o|ö|oe)ms?|0\.1 ?nm", 1.0),
    (r"nm|nanomet(er|re)s?", 10.0),
    (r"[uμ]m|microns?|micromet(er|re)s?", 1e4),
    (r"m|met(er|re)s?", 1e10),
)
_ARBITRARY_SCALE = re.compile(
    r"f_?(lam(bda)?|λ)|arb.*|a\.u\.|rel.*|norm.*|scaled.*|uncalibrated|other|unitless"
)
_COUNTS = re.compile(r"\b(counts?|cts?|adus?|dn|electrons?|e-)(?!\w)")
_SCALE = re.compile(
    r"[x×*]?\s*(?:(\d+(?:\.\d*)?)e|10\s*(?:\^|\*\*)?\s*[({]?)([-+]\d{1,2})[)}]?[\s*]*"
)
_ASTROPY_SUBSTITUTIONS = (
    (r"\b(?:angstroms?|ang|aa|a|å)\b", "Angstrom"),
    (r"\bergs\b", "erg"),
    (r"\bsec\b", "s"),
    (r"\bhz\b", "Hz"),
    (r"\bw\b", "W"),
    (r"jy\b|janskys?", "Jy"),
    (r"μ|micro(?=Jy)", "u"),
    (r"\bmicrons?\b", "um"),
    (r"\bphotons\b", "photon"),
    (r"^photlam$", "photon/s/cm2/Angstrom"),
    (r"^f_?(?:nu|ν)$", "erg/s/cm2/Hz"),
    (r"(?:\^|\*\*)?[({]([-+]?\d)[)}]|(?:\^|\*\*)([-+]?\d)", r"\1\2"),
)
_FLAM_FACTORS = sorted(["erg", "s", "cm2", "Angstrom"])


def _normalize_unit(unit: str) -> str:
    return unicodedata.normalize("NFKC", unit).replace("−", "-").strip().lower()


@lru_cache(maxsize=256)
def get_angstroms_per_unit(unit: str) -> float | None:
    """Return the length of ``unit`` in Å, or None if it is not a unit of wavelength."""
    return next(
        (
            angstroms
            for pattern, angstroms in _ANGSTROMS_PER_UNIT
            if re.fullmatch(pattern, _normalize_unit(unit))
        ),
        None,
    )


def convert_vacuum_to_air(wave: Floats) -> Floats:
    """Convert Å to standard air (Morton 2000, eq. 8), with a constant index below 2000 Å."""
    wavenumber_squared = (1e4 / np.maximum(wave, 2000.0)) ** 2
    refractivity = (
        8.34254e-5
        + 2.406147e-2 / (130 - wavenumber_squared)
        + 1.5998e-4 / (38.9 - wavenumber_squared)
    )
    return wave / (1 + refractivity)


def compute_flam_factor(unit: str, wave: Floats) -> Floats | float:
    """Compute the factor from flux density in ``unit`` to erg/s/cm²/Å at each ``wave`` (Å)."""
    normalized = _normalize_unit(unit)
    if _COUNTS.search(normalized):
        raise BadFile(
            f"the flux is in {unit}, not calibrated: calibrate it against a standard star, "
            "or pass --flux-unit if the file's label is wrong",
            option="flux_unit",
        )
    scale = 1.0
    if scale_match := _SCALE.match(normalized):
        scale = float(scale_match[1] or 1) * 10.0 ** int(scale_match[2])
        normalized = normalized[scale_match.end() :]
    if not normalized or _ARBITRARY_SCALE.fullmatch(normalized):
        return scale
    for pattern, replacement in _ASTROPY_SUBSTITUTIONS:
        normalized = re.sub(pattern, replacement, normalized)
    if normalized.startswith("erg") and sorted(normalized.split("/")) == _FLAM_FACTORS:
        return scale

    import astropy.units as u  # slow to import, and most files do not need it

    numerator, *denominators = normalized.split("/")
    try:
        flux_unit = u.Unit(
            f"{numerator} / ({' '.join(denominators)})" if denominators[1:] else normalized
        )
        if flux_unit.is_equivalent(u.erg / u.s / u.cm**2):  # λ f_λ, or a label missing "per Å"
            raise ValueError(unit)
        unit_flux = u.Quantity(np.ones_like(wave), flux_unit)
        return scale * unit_flux.to_value("erg / (s cm2 Angstrom)", u.spectral_density(wave * u.AA))
    except ValueError, TypeError, ArithmeticError:
        raise BadFile(
            f"{unit[:40]!r} is not a known unit of flux density: "
            "pass --flux-unit, such as flam, fnu or mJy",
            option="flux_unit",
        ) from None


def get_ab_zero_point(unit: str) -> float | None:
    """Return the AB magnitude of 1 Jy, mJy, µJy or nJy, or None for any other ``unit``."""
    match = re.fullmatch(r"(|m|u|μ|micro|n)jy", _normalize_unit(unit))
    return match and {"": 8.9, "m": 16.4, "n": 31.4}.get(match[1], 23.9)
