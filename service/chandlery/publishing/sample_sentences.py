"""The sentences of a methods paragraph on the data and the cuts."""

from collections.abc import Iterator
from itertools import takewhile
from string.templatelib import Template

from chandlery.publishing.credits import get_dust_papers, list_credits, list_salt_papers
from chandlery.publishing.markup import (
    COLOR,
    Z_CMB,
    cite_papers,
    join_phrases,
    mark_code,
    render_template,
)
from chandlery.publishing.papers import Paper
from chandlery.publishing.record import RunRecord
from chandlery.samples.cuts import Cuts
from chandlery.samples.screening import parse_screening_note

_DATA_NOUNS = {
    "spectra": "spectra",
    "photometry": "photometry",
    "calibration": "photometric calibrations",
    "catalog": "catalogs",
}
_UNCONDITIONAL_CUTS = {
    "out of date": t"whose derived data were not current",
    "no photometry": t"without photometry",
    "no redshift": t"without a redshift",
    "no E(B-V)": t"without a Galactic reddening",
    "no SALT model": t"without a SALT model to fit",
    "no calibration": t"without a photometric calibration",
    "no fit": t"without a SALT fit",
    "disputed redshift": t"whose sources disagree on the redshift",
    "vetting": t"whose remaining spectra failed vetting",
}
"""These have no setting, so they are mentioned only if they removed a supernova."""


def iter_sample_sentences(record: RunRecord) -> Iterator[Template]:
    if (cuts := record.sample_cuts) is None:
        count = record.n + len(record.left_out)
        yield t"We took {count:,} supernovae, with their light-curve parameters, from a table."
        yield from _describe_left_out(record)
        return
    yield from _describe_data(record)
    removals = _list_removals(record, cuts)
    total_count = parse_screening_note(record.screening).total_count
    yield t"Of {total_count:,} supernovae, we removed in turn {_join_removals(removals, record)}."
    yield from _describe_left_out(record)
    if (companion := record.companion) and (companion_cuts := companion.sample_cuts):
        own_removals = _list_removals(companion, companion_cuts)
        pairs = zip(removals, own_removals, strict=False)
        shared = [first for first, _ in takewhile(lambda pair: _is_same_removal(*pair), pairs)]
        remaining_count = total_count - sum(count for count, _ in shared)
        models = join_phrases([mark_code(model) for model in companion.models])
        yield (
            t"For {models} we drew a second sample from the {remaining_count:,} that pass the same "
            t"first cuts: we removed {_join_removals(own_removals[len(shared) :], companion)}."
        )
        yield from _describe_left_out(companion)


def _describe_data(record: RunRecord) -> Iterator[Template]:
    credits, sources, cited_papers = list_credits(record), [], set[Paper]()
    for role, noun in _DATA_NOUNS.items():
        papers = [paper for credit in credits if credit.role == role for paper in credit.papers]
        # The header of a light curve is often the catalog too, and is cited once.
        if role == "catalog":
            papers = [paper for paper in papers if paper not in cited_papers]
        if papers:
            sources.append(t"{noun}{cite_papers(papers)}")
            cited_papers.update(papers)
    if sources:
        yield t"The data include published {join_phrases(sources)}."
    model = mark_code(str(record.provenance.get("salt_model")))
    yield (
        t"We corrected for Galactic extinction{cite_papers(get_dust_papers(record))}, and fitted "
        t"the light curves with the SALT model {model}{cite_papers(list_salt_papers(record))}."
    )


def _describe_left_out(record: RunRecord) -> Iterator[Template]:
    if record.left_out:
        yield (
            t"Without the {len(record.left_out):,} that lack a predictor of some model, "
            t"{record.n:,} remain."
        )


def _is_same_removal(first: tuple[int, Template], second: tuple[int, Template]) -> bool:
    return len({(count, render_template(phrase, False)) for count, phrase in (first, second)}) == 1


def _join_removals(removals: list[tuple[int, Template]], record: RunRecord) -> Template:
    phrases = [t"{f'{count:,}' if count else 'none'} {phrase}" for count, phrase in removals]
    member_count = record.n + len(record.left_out)
    return t"{join_phrases(phrases, '; ') if phrases else 'none'}, which leaves {member_count:,}"


def _list_removals(record: RunRecord, cuts: Cuts) -> list[tuple[int, Template]]:
    """Return each cut's count and description, in the order in which they were applied."""
    removed = parse_screening_note(record.screening).removed
    chosen_cuts = dict(_iter_chosen_cuts(cuts))
    names = list(removed)
    # A chosen cut that removed nothing follows the chosen cut that precedes it.
    index = 0
    for name in chosen_cuts:
        if name not in names:
            names.insert(index, name)
        index = names.index(name) + 1
    phrases = _UNCONDITIONAL_CUTS | chosen_cuts
    return [(removed.get(name, 0), phrases.get(name, t"by the cut on {name}")) for name in names]


def _iter_chosen_cuts(cuts: Cuts) -> Iterator[tuple[str, Template]]:
    """Yield the cuts that are in effect, under their names in ``survey.screen``."""
    if cuts.only:
        yield "only", t"outside a list of {len(cuts.only):,} names"
    if cuts.exclude:
        yield "name", t"by name ({', '.join(cuts.exclude)})"
    if cuts.exclude_types:
        yield "type", t"by type ({', '.join(cuts.exclude_types)})"
    chi2 = t"" if cuts.max_chi2 is None else t" or had a reduced χ² above {cuts.max_chi2:g}"
    yield "fit quality", t"whose SALT fit failed the quality cuts{chi2}"
    z_max = t"" if cuts.z_max is None else t" and up to {cuts.z_max:g}"
    yield "redshift", t"without a {Z_CMB} above {max(cuts.z_min or 0, 0):g}{z_max}"
    if cuts.max_color is not None:
        yield "color", t"with {COLOR} ≥ {cuts.max_color:g}"
    if cuts.where:
        yield "where", t"that fail the condition {mark_code(' '.join(cuts.where.split()))}"
    if not cuts.spectra:
        return
    epoch = t"{abs(cuts.age):g} d {'before' if cuts.age < 0 else 'after'} " if cuts.age else t""
    yield "age", t"without a spectrum within {cuts.window:g} d of {epoch}B maximum"
    if cuts.exclude_flags:
        yield "flags", t"whose spectra are flagged ({', '.join(cuts.exclude_flags)})"
    if cuts.wave_min is not None and cuts.wave_max is not None:
        limits = t"{cuts.wave_min:g}\N{EN DASH}{cuts.wave_max:g} Å"
        yield "coverage", t"whose spectra do not cover {limits} in the rest frame"
    if cuts.min_snr is not None:
        yield "signal to noise", t"whose spectra have S/N below {cuts.min_snr:g} per Å"
    if cuts.max_delta_bv is not None:
        limit = t"{cuts.max_delta_bv:g} mag"
        yield (
            "calibration",
            t"whose spectra do not match the photometric B\N{MINUS SIGN}V within {limit}",
        )
