"""One value for each property of a supernova, from the claims of several sources.

Each value is that of one claim, with that claim's error. The order of precedence is a curator's
setting, the smallest error, and the lower median.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median_low

from chandlery_pipelines.catalog.precedence import (
    EffectiveClaims,
    SourcedClaim,
    choose_claim,
    describe_conflict,
    select_effective_claims,
)
from chandlery_pipelines.catalog.redshift import adopt_redshift
from chandlery_pipelines.catalog.sky import Position
from chandlery_pipelines.records import Claim

POSITION_TOLERANCE = 60.0
"""Arcseconds: large enough for a source that gives the position of the host."""
ORDINARY_TYPES = ("Ia", "Ia-norm", "Ia-99aa", "Ia-91T")


@dataclass(frozen=True, slots=True)
class _Quantity:
    """A numeric field of `Claim`, and how well independent sources are expected to agree on it."""

    field: str
    label: str
    unstated_error: float
    """The error that is assumed for a claim that states none."""
    unstated_relative_error: float = 0.0
    reports_file_conflicts: bool = False
    """If False, only a claim that contradicts an earlier setting is reported."""

    def get_stated_error(self, claim: Claim) -> float:
        return getattr(claim, f"{self.field}_err", None) or 0.0


# Dust maps differ by 0.03 mag or 20%. The others depend on a model, so files routinely differ.
_REDDENING = _Quantity("mw_ebv", "Galactic E(B-V)", 0.01, 0.2, reports_file_conflicts=True)
_VELOCITY = _Quantity("v_pec", "The peculiar velocity", 300.0)
_HOST_MASS = _Quantity("host_log_mass", "The host's mass", 0.1)


@dataclass(frozen=True, slots=True)
class Supernova:
    """The consensus values of the fields of `Claim`, and descriptions of any conflicts."""

    name: str
    ra: float | None = None
    dec: float | None = None
    z_helio: float | None = None
    z_cmb: float | None = None
    z_err: float | None = None
    z_conflict: bool = False
    mw_ebv: float | None = None
    sn_type: str | None = None
    v_pec: float | None = None
    v_pec_err: float | None = None
    host_log_mass: float | None = None
    conflicts: Sequence[str] = ()


def compute_consensus(
    name: str, claims: Sequence[SourcedClaim], name_conflicts: Sequence[str] = ()
) -> Supernova:
    position = compute_consensus_position(claims)
    redshift = adopt_redshift(claims, position)
    reddening, reddening_conflict = _adopt_quantity(claims, _REDDENING)
    velocity, velocity_conflict = _adopt_quantity(claims, _VELOCITY)
    host, host_conflict = _adopt_quantity(claims, _HOST_MASS)
    types = select_effective_claims(claims, "sn_type")
    conflicts = (
        redshift.conflict,
        _describe_position_conflict(select_effective_claims(claims, "ra"), position),
        reddening_conflict,
        _describe_type_conflict(types),
        velocity_conflict,
        host_conflict,
        *name_conflicts,
    )
    return Supernova(
        name,
        ra=position.ra if position else None,
        dec=position.dec if position else None,
        z_helio=redshift.z_helio,
        z_cmb=redshift.z_cmb,
        z_err=redshift.z_err,
        z_conflict=redshift.conflict is not None,
        mw_ebv=reddening.mw_ebv if reddening else None,
        sn_type=max((claim.sn_type or "" for claim in types.claims), key=_rank_type, default=None),
        v_pec=velocity.v_pec if velocity else None,
        v_pec_err=velocity.v_pec_err if velocity else None,
        host_log_mass=host.host_log_mass if host else None,
        conflicts=[conflict for conflict in conflicts if conflict],
    )


def compute_consensus_position(claims: Sequence[SourcedClaim]) -> Position | None:
    """Return the medoid of the largest cluster of claimed positions.

    A tie goes to the earliest cluster, so that a conflicting claim does not move the supernova.
    """
    positions = list(map(_get_position, select_effective_claims(claims, "ra").claims))
    if not positions:
        return None
    clusters = [
        [other for other in positions if position.compute_separation(other) <= POSITION_TOLERANCE]
        for position in dict.fromkeys(positions)
    ]
    largest_cluster = max(clusters, key=len)
    cluster = sorted(set(largest_cluster))
    return min(cluster, key=lambda position: sum(map(position.compute_separation, cluster)))


def _adopt_quantity(
    claims: Sequence[SourcedClaim], quantity: _Quantity
) -> tuple[Claim | None, str | None]:
    """Return the adopted claim, and the description of a conflict."""
    effective = select_effective_claims(claims, quantity.field)
    if not effective.candidates:
        return None, None
    typical_value = median_low({getattr(claim, quantity.field) for claim in effective.claims})
    unstated_error = max(quantity.unstated_error, quantity.unstated_relative_error * typical_value)
    adopted = choose_claim(
        effective.claims,
        quantity.field,
        lambda claim: quantity.get_stated_error(claim) or unstated_error,
    )
    if not (quantity.reports_file_conflicts or effective.is_curated):
        return adopted, None
    conflicts = []
    for pair in effective.iter_pairs():
        values = {sourced: getattr(sourced.claim, quantity.field) for sourced in pair}
        low, high = sorted(values.values())
        tolerance = max(
            3 * math.hypot(*(quantity.get_stated_error(sourced.claim) for sourced in pair)),
            3 * quantity.unstated_error,
            quantity.unstated_relative_error * high,
        )
        if high - low > tolerance:
            conflicts.append(values)
    return adopted, describe_conflict(quantity.label, conflicts)


def _get_position(claim: Claim) -> Position:
    assert claim.ra is not None
    assert claim.dec is not None
    return Position(claim.ra, claim.dec)


def _rank_type(sn_type: str) -> tuple[bool, bool, str]:
    """Rank a peculiar type above an ordinary subtype, and a subtype above plain Ia."""
    return sn_type not in ORDINARY_TYPES, sn_type != "Ia", sn_type


def _describe_position_conflict(
    effective: EffectiveClaims, position: Position | None
) -> str | None:
    if position is None:
        return None
    arcsec, source = max(
        (position.compute_separation(_get_position(sourced.claim)), sourced.source)
        for sourced in (*effective.candidates, *effective.later_claims)
    )
    if arcsec <= POSITION_TOLERANCE:
        return None
    return f"The position is disputed: {source} puts it {arcsec:.0f} arcsec from the one in use."


def _describe_type_conflict(effective: EffectiveClaims) -> str | None:
    conflicts = [
        {sourced: sourced.claim.sn_type or "" for sourced in pair}
        for pair in effective.iter_pairs()
        if _has_type_conflict(*pair)
    ]
    return describe_conflict("The type", conflicts)


def _has_type_conflict(first: SourcedClaim, second: SourcedClaim) -> bool:
    types = {first.claim.sn_type or "", second.claim.sn_type or ""}
    # A subtype refines plain Ia and is adopted, unless plain Ia is a setting.
    if first.curated and first.claim.sn_type == "Ia":
        return second.claim.sn_type not in ORDINARY_TYPES
    if all(sn_type.startswith("Ia") for sn_type in types):
        types.discard("Ia")
    return len(types) > 1
