"""Grouping of names into supernovae. The result does not depend on the order of the claims."""

import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations
from typing import NamedTuple

from chandlery_pipelines.catalog.consensus import POSITION_TOLERANCE, compute_consensus_position
from chandlery_pipelines.catalog.dates import are_dates_compatible, estimate_date_range
from chandlery_pipelines.catalog.precedence import SourcedClaim
from chandlery_pipelines.catalog.sky import Position
from chandlery_pipelines.names import format_name, is_iau_name, make_name_key

MATCH_RADIUS = 1.5
"""Arcseconds."""
_IAU_SERIES = "IAU"

type EpochLoader = Callable[[Collection[str]], Mapping[str, float]]
"""Returns the MJD of the first observation of each of the given name keys that has one."""
type _ClaimsByGroup = Mapping[frozenset[str], Sequence[SourcedClaim]]


@dataclass(frozen=True, slots=True, order=True)
class PositionMatch:
    """Two name keys at one position."""

    arcsec: float
    keys: tuple[str, str]


@dataclass(frozen=True, slots=True)
class Identity:
    """The names of one supernova, and the claims about them."""

    name: str
    aliases: Mapping[str, str]
    """The display spelling of each name key, the main name's included."""
    claims: Sequence[SourcedClaim]
    position_matches: Sequence[PositionMatch]
    """The matches that merged two of its names."""
    undated_matches: Sequence[PositionMatch]
    """The matches with other supernovae, whose dates are unknown or incompatible."""
    conflicts: Sequence[str]


class _AliasLink(NamedTuple):
    """A claim that two keys name one supernova. Curated links sort first."""

    is_from_file: bool
    key: str
    alias_key: str


class _NameGroups:
    """A partition of name keys. SciPy's ``DisjointSet`` would add 0.3 s of imports to an ingest."""

    def __init__(self, keys: Iterable[str], separated_pairs: Collection[frozenset[str]]) -> None:
        self._groups = {key: frozenset([key]) for key in keys}
        self._separated_pairs = separated_pairs

    def __getitem__(self, key: str) -> frozenset[str]:
        return self._groups[key]

    def merge(self, key: str, other_key: str) -> None:
        union = self[key] | self[other_key]
        self._groups |= dict.fromkeys(union, union)

    def find_shared_series(self, key: str, other_key: str) -> set[str]:
        return set(map(get_name_series, self[key])) & set(map(get_name_series, self[other_key]))

    def is_separated(self, key: str, other_key: str) -> bool:
        union = self[key] | self[other_key]
        return any(pair <= union for pair in self._separated_pairs)


def group_identities(
    claims: Sequence[SourcedClaim],
    separated_pairs: Collection[frozenset[str]] = (),
    load_first_epochs: EpochLoader = lambda keys: {},
) -> list[Identity]:
    """Group names by stated aliases, then by position and date.

    Only a curated alias merges two IAU names, two distant positions, or one of the
    ``separated_pairs`` of keys. Two names from one survey are never merged by position, because
    supernovae that share a host are often listed at the host's position.
    """
    spellings = _choose_spellings(claims)
    groups = _NameGroups(spellings, separated_pairs)
    distant_links = _merge_aliases(groups, claims)
    matches, undated_matches = _merge_position_matches(groups, claims, load_first_epochs)
    return [
        Identity(
            spellings[_choose_main_key(group, group_claims)],
            {key: spellings[key] for key in group},
            group_claims,
            [match for match in matches if match.keys[0] in group],
            [
                match
                for match in undated_matches
                if group.intersection(match.keys) == {match.keys[0]}
            ],
            [
                f"The alias {spellings[link.alias_key]} of {spellings[link.key]} is disputed: it "
                f"also names a supernova over {POSITION_TOLERANCE:g} arcsec away, so it is not "
                "used. Decide with `chandlery curate merge`, `alias` or `separate`."
                for link in distant_links
                if link.key in group and link.alias_key not in group
            ],
        )
        for group, group_claims in _group_claims(claims, groups).items()
    ]


def get_name_series(key: str) -> str:
    """Return the issuer of the name ``key``: the IAU, or the survey's prefix."""
    return _IAU_SERIES if is_iau_name(key) else re.split(r"\d", key)[0]


def _merge_aliases(groups: _NameGroups, claims: Sequence[SourcedClaim]) -> list[_AliasLink]:
    """Merge ``groups`` by stated aliases. Returns the links that the positions contradict."""
    links = sorted(_collect_alias_links(claims))
    if not links:
        return []
    positions = {
        key: position
        for (key,), key_claims in _group_claims(claims, groups).items()
        if (position := compute_consensus_position(key_claims))
    }
    # An alias that has no position could belong to any of the names that state it.
    keys_by_alias = defaultdict(set)
    for link in links:
        if link.alias_key not in positions and not groups.is_separated(link.key, link.alias_key):
            keys_by_alias[link.alias_key].add(link.key)

    distant_links = []
    for link in links:
        is_from_file, key, alias_key = link
        if is_from_file:
            if groups.is_separated(key, alias_key):
                continue
            keys = groups[key] | groups[alias_key] | keys_by_alias[alias_key]
            if _has_distant_pair(positions[key] for key in keys if key in positions):
                distant_links.append(link)
                continue
            if _IAU_SERIES in groups.find_shared_series(key, alias_key):
                continue
        groups.merge(key, alias_key)
    return distant_links


def _has_distant_pair(positions: Iterable[Position]) -> bool:
    return any(a.compute_separation(b) > POSITION_TOLERANCE for a, b in combinations(positions, 2))


def _merge_position_matches(
    groups: _NameGroups, claims: Sequence[SourcedClaim], load_first_epochs: EpochLoader
) -> tuple[list[PositionMatch], list[PositionMatch]]:
    """Merge ``groups`` by position. Returns the accepted matches and the undated ones."""
    candidates = sorted(_find_position_matches(_group_claims(claims, groups)))
    if not candidates:
        return [], []
    epochs = load_first_epochs(
        {member for match in candidates for key in match.keys for member in groups[key]}
    )
    matches, undated_matches = [], []
    for match in candidates:
        if groups.find_shared_series(*match.keys) or groups.is_separated(*match.keys):
            continue
        if are_dates_compatible(*(estimate_date_range(groups[key], epochs) for key in match.keys)):
            groups.merge(*match.keys)
            matches.append(match)
        else:
            undated_matches.append(match)
    return matches, undated_matches


def _group_claims(claims: Iterable[SourcedClaim], groups: _NameGroups) -> _ClaimsByGroup:
    claims_by_group = defaultdict(list)
    for sourced in claims:
        claims_by_group[groups[make_name_key(sourced.claim.name)]].append(sourced)
    return claims_by_group


def _collect_alias_links(claims: Iterable[SourcedClaim]) -> set[_AliasLink]:
    return {
        _AliasLink(not sourced.curated, make_name_key(sourced.claim.name), make_name_key(alias))
        for sourced in claims
        for alias in sourced.claim.aliases
    }


def _find_position_matches(claims_by_group: _ClaimsByGroup) -> Iterator[PositionMatch]:
    by_declination = sorted(
        (position.dec, _choose_main_key(keys, claims), position)
        for keys, claims in claims_by_group.items()
        if (position := compute_consensus_position(claims))
    )
    for index, (dec, key, position) in enumerate(by_declination):
        end = bisect_left(by_declination, (dec + MATCH_RADIUS / 3600,))
        for _, other_key, other_position in by_declination[index + 1 : end]:
            if (arcsec := position.compute_separation(other_position)) <= MATCH_RADIUS:
                yield PositionMatch(arcsec, (key, other_key))


def _choose_main_key(keys: frozenset[str], claims: Sequence[SourcedClaim]) -> str:
    """Prefer an IAU name, then the target of a curated merge, then a file's primary name."""
    merge_targets = {
        make_name_key(sourced.claim.name)
        for sourced in claims
        if sourced.curated and sourced.claim.aliases
    }
    primary_keys = {make_name_key(sourced.claim.name) for sourced in claims if not sourced.curated}
    return min(
        keys,
        key=lambda key: (
            not is_iau_name(key),
            key not in merge_targets,
            key not in primary_keys,
            key,
        ),
    )


def _choose_spellings(claims: Iterable[SourcedClaim]) -> dict[str, str]:
    """Map each key to its spelling that sorts first, which is the one with capital letters."""
    names = {name for sourced in claims for name in (sourced.claim.name, *sourced.claim.aliases)}
    return {make_name_key(name): name for name in sorted(map(format_name, names), reverse=True)}
