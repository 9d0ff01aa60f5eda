"""Which claims about one property are in effect, given file versions and curators' settings."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import combinations, product
from operator import attrgetter
from statistics import median_low

from chandlery_pipelines.records import Claim


@dataclass(frozen=True, slots=True)
class SourcedClaim:
    """A claim and its source. Sequences of these are in order of arrival."""

    claim: Claim
    source: str
    """The file's name or the curator's, for messages."""
    curated: bool = False
    provisional: bool = False
    """A setting that yields to any later claim from a file."""
    source_id: int | None = None
    """Equal for all versions of one table."""
    version: int = 0
    """Higher for a later version of the table."""


@dataclass(frozen=True, slots=True)
class EffectiveClaims:
    """The claims that determine one property."""

    candidates: Sequence[SourcedClaim]
    """The setting in effect if there is one, and otherwise the files' claims."""
    later_claims: Sequence[SourcedClaim] = ()
    """The files' claims that arrived after the setting."""

    @property
    def is_curated(self) -> bool:
        return any(sourced.curated for sourced in self.candidates)

    @property
    def claims(self) -> list[Claim]:
        return [sourced.claim for sourced in self.candidates]

    def iter_pairs(self) -> Iterator[tuple[SourcedClaim, SourcedClaim]]:
        """Yield the pairs of claims whose disagreement no curator has decided."""
        if self.is_curated:
            return product(self.candidates, _remove_repeats(self.later_claims))
        return combinations(_remove_repeats(self.candidates), 2)


def select_effective_claims(claims: Sequence[SourcedClaim], *fields: str) -> EffectiveClaims:
    """Select, among the claims that state one of ``fields``, those that are in effect."""
    stated = [
        sourced
        for sourced in claims
        if any(getattr(sourced.claim, field) is not None for field in fields)
    ]
    if len(stated) < 2:
        return EffectiveClaims(stated)
    latest_versions = {
        sourced.source_id: sourced.version for sourced in sorted(stated, key=attrgetter("version"))
    }

    def select_current(sequence: Iterable[SourcedClaim]) -> list[SourcedClaim]:
        return [
            sourced
            for sourced in sequence
            if not sourced.curated and sourced.version == latest_versions[sourced.source_id]
        ]

    get_values = attrgetter("source_id", *(f"claim.{field}" for field in fields))
    for index, setting in reversed(list(enumerate(stated))):
        if setting.curated:
            # A new version of a table that repeats its overruled value makes no new claim.
            overruled = {get_values(sourced) for sourced in stated[:index] if not sourced.curated}
            later_claims = [
                sourced
                for sourced in select_current(stated[index:])
                if get_values(sourced) not in overruled
            ]
            if not (setting.provisional and later_claims):
                return EffectiveClaims([setting], later_claims)
    return EffectiveClaims(select_current(stated))


def choose_claim(
    claims: Sequence[Claim], field: str, get_error: Callable[[Claim], float] = lambda _: 0.0
) -> Claim:
    """Return the claim with the smallest error, and among equals the lower median of ``field``.

    A value counts once, however many files repeat it.
    """
    min_error = min(map(get_error, claims))
    best_claims = [claim for claim in claims if get_error(claim) == min_error]
    median = median_low({getattr(claim, field) for claim in best_claims})
    matches = [claim for claim in best_claims if getattr(claim, field) == median]
    # The key only makes the choice independent of the order of arrival.
    return min(matches, key=repr) if len(matches) > 1 else matches[0]


def describe_conflict[T: (float, str)](
    subject: str, conflicts: Iterable[Mapping[SourcedClaim, T]], label: str = ""
) -> str | None:
    """Describe one of ``conflicts``, each of which maps two claims to their values."""
    entries = [
        sorted((not sourced.curated, value, sourced.source) for sourced, value in conflict.items())
        for conflict in conflicts
    ]
    if not entries:
        return None
    first, second = (
        f"{value if isinstance(value, str) else format(value, '.5g')} ({source})"
        for _, value, source in min(entries)
    )
    is_from_file, _, _ = min(entries)[0]
    conjunction = "against" if is_from_file else "against the later"
    return f"{subject} is disputed: {label}{first} {conjunction} {second}."


def _remove_repeats(claims: Iterable[SourcedClaim]) -> list[SourcedClaim]:
    by_source = sorted(claims, key=attrgetter("source"), reverse=True)
    return list({sourced.claim: sourced for sourced in by_source}.values())
