"""The adopted redshift: one claim with its own error, never a blend."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from decimal import Decimal, InvalidOperation

from chandlery_pipelines.catalog.precedence import (
    EffectiveClaims,
    SourcedClaim,
    choose_claim,
    describe_conflict,
    select_effective_claims,
)
from chandlery_pipelines.catalog.sky import SOLAR_BETA, Position, compute_cmb_factor
from chandlery_pipelines.records import Claim

DISTANCE_TOLERANCE = 0.1
"""mag. Redshifts that differ by less never conflict."""
MIN_UNSTATED_ERROR = 0.0005
"""The smallest error that is assumed for a redshift that states none."""


@dataclass(frozen=True, slots=True)
class Redshift:
    z_helio: float | None = None
    z_cmb: float | None = None
    z_err: float | None = None
    conflict: str | None = None


def adopt_redshift(claims: Sequence[SourcedClaim], position: Position | None) -> Redshift:
    """Adopt one of ``claims``, and derive a frame that it omits from ``position``."""
    effective = select_effective_claims(claims, "z_helio", "z_cmb")
    if not effective.candidates:
        return Redshift()
    candidates = [_fill_frames(claim, position) for claim in effective.claims]
    # Without a position one frame does not follow from the other, so each needs a claim.
    helio, cmb = (_choose_redshift(candidates, field) for field in ("z_helio", "z_cmb"))
    adopted = [claim for claim in (helio, cmb) if claim]
    best = min(adopted, key=_get_rank_error)
    if best.z_helio is not None and best.z_cmb is not None:
        adopted = [best]
        helio = cmb = best
    return Redshift(
        helio.z_helio if helio else None,
        cmb.z_cmb if cmb else None,
        max(adopted, key=_get_rank_error).z_err,
        _describe_redshift_conflict(effective, position),
    )


def count_decimals(text: str) -> int | None:
    """Count the decimals of a number as written: 4 for ``0.0200`` and for ``2.00e-2``."""
    try:
        exponent = Decimal(text.replace(",", ".")).as_tuple().exponent
    except InvalidOperation:
        return None
    return min(max(-exponent, 0), 17) if isinstance(exponent, int) else None


def _choose_redshift(claims: Sequence[Claim], field: str) -> Claim | None:
    stated = [claim for claim in claims if getattr(claim, field) is not None]
    return choose_claim(stated, field, _get_rank_error) if stated else None


def _fill_frames(claim: Claim, position: Position | None) -> Claim:
    """Derive the frame that ``claim`` omits, and record the decimals of the one that it states."""
    if claim.z_decimals is None and not claim.z_err:
        claim = replace(claim, z_decimals=count_decimals(str(_get_stated_redshift(claim))))
    if position and claim.z_cmb is None and claim.z_helio is not None:
        return replace(claim, z_cmb=(1 + claim.z_helio) * compute_cmb_factor(position) - 1)
    if position and claim.z_helio is None and claim.z_cmb is not None:
        return replace(claim, z_helio=(1 + claim.z_cmb) / compute_cmb_factor(position) - 1)
    return claim


def _get_stated_redshift(claim: Claim) -> float:
    redshift = claim.z_cmb if claim.z_helio is None else claim.z_helio
    assert redshift is not None
    return redshift


def _get_rounding_error(claim: Claim) -> float:
    """Return half a unit of the last written decimal, or 0 if ``z_decimals`` does not apply."""
    return 0.0 if claim.z_err or claim.z_decimals is None else 5 / 10 ** (claim.z_decimals + 1)


def _get_rank_error(claim: Claim) -> float:
    return claim.z_err or max(_get_rounding_error(claim), MIN_UNSTATED_ERROR)


def _describe_redshift_conflict(
    effective: EffectiveClaims, position: Position | None
) -> str | None:
    for field in ("z_helio", "z_cmb"):
        conflicts = _iter_conflicts(effective, position, field)
        if description := describe_conflict("The redshift", conflicts, f"{field} "):
            return (
                f"{description} It stays out of distance samples until one is chosen with "
                "`chandlery curate set`."
            )
    return None


def _iter_conflicts(
    effective: EffectiveClaims, position: Position | None, field: str
) -> Iterator[dict[SourcedClaim, float]]:
    for first, second in effective.iter_pairs():
        a, b = first.claim, second.claim
        tolerance = max(
            3 * math.hypot(a.z_err or MIN_UNSTATED_ERROR, b.z_err or MIN_UNSTATED_ERROR),
            _get_rounding_error(a),
            _get_rounding_error(b),
        )
        # A stated z_cmb may be that of the host's group, so it is compared only with stated ones.
        if field == "z_cmb":
            z_a, z_b = a.z_cmb, b.z_cmb
        elif position:
            z_a, z_b = _fill_frames(a, position).z_helio, _fill_frames(b, position).z_helio
        else:
            z_a, z_b = _get_stated_redshift(a), _get_stated_redshift(b)
            if (a.z_helio is None) != (b.z_helio is None):
                tolerance += SOLAR_BETA * (1 + max(z_a, z_b))
        if z_a is not None and z_b is not None and _is_conflict(z_a, z_b, tolerance):
            yield {first: z_a, second: z_b}


def _is_conflict(z_a: float, z_b: float, tolerance: float) -> bool:
    low, high = sorted((z_a, z_b))
    return high - low > tolerance and (low <= 0 or 5 * math.log10(high / low) > DISTANCE_TOLERANCE)
