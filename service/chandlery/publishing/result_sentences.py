"""The sentences of a methods paragraph on the scores, the verdict and its power."""

from collections.abc import Iterator
from statistics import NormalDist
from string.templatelib import Template

from chandlery.publishing.markup import join_phrases, mark_code, mark_measurement
from chandlery.publishing.record import FamilyRecord, RunRecord, VerdictRecord
from chandlery_pipelines.ranking.models import parse_model
from chandlery_pipelines.ranking.search.verdict import FALSE_POSITIVE_RATE, REFERENCE_GAIN

_MAX_LISTED_MODELS = 6


def iter_result_sentences(record: RunRecord) -> Iterator[Template]:
    for part in record.parts:
        yield _describe_scores(part)
    tests = [
        (verdict.sigma, part, verdict)
        for part in record.parts
        if (verdict := part.verdict) and verdict.sigma is not None
    ]
    if tests:
        sigma, part, verdict = max(tests, key=lambda test: test[0])
        yield from _describe_verdict(part, verdict, sigma)
        for _, other_part, other_verdict in tests:
            if other_part is not part:
                yield _describe_other_sample(other_part, other_verdict)
        yield from _describe_power(record)
    elif any(_is_search(item) and item.winner for item in record.families):
        yield (
            t"Without nested cross-validation these scores are optimistic, as the same supernovae "
            t"chose the models, so we draw no verdict."
        )
    elif len(record.families) > 1:
        yield t"These scores allow for no search that chose the models, so we draw no verdict."


def _is_search(family: FamilyRecord) -> bool:
    return parse_model(family.family).is_family


def _describe_scores(part: RunRecord) -> Template:
    *families, standard = part.families
    wrms = mark_measurement(standard.wrms, standard.wrms_err)
    phrases = [t"{mark_code(standard.family)} has a WRMS of {wrms} mag"]
    if len(families) > _MAX_LISTED_MODELS:
        families.sort(key=lambda item: (item.delta is None, item.nested_delta or item.delta))
    phrases += [_describe_family(item, part.n) for item in families[:_MAX_LISTED_MODELS]]
    if (omitted_count := len(families) - _MAX_LISTED_MODELS) > 0:
        phrases.append(t"the other {omitted_count} have no lower Δ")
    return t"On the sample of {part.n:,} supernovae, {join_phrases(phrases, '; ')}."


def _describe_family(item: FamilyRecord, sample_size: int) -> Template:
    subject = t"{mark_code(item.family)}"
    if item.winner is None:
        return t"{subject} could not be scored"
    remarks, delta_label = t"", t"Δ"
    if _is_search(item) and item.nested_wrms is not None:
        subject, delta_label = t"the search in {subject}", t"nested Δ"
        wrms = mark_measurement(item.nested_wrms, item.nested_wrms_err)
        delta = mark_measurement(item.nested_delta, item.nested_delta_err)
        remarks = t", best model {mark_code(item.winner)}"
    else:
        if _is_search(item):
            subject = t"{mark_code(item.winner)}, the best of {subject},"
        wrms = mark_measurement(item.wrms, item.wrms_err)
        delta = mark_measurement(item.delta, item.delta_err)
    if item.n != sample_size:
        remarks += t", on the {item.n:,} that have its predictors"
    if item.p_value is not None:
        remarks += t", permutation p = {item.p_value:.2g}"
    return t"{subject} has {wrms} mag ({delta_label} = {delta} mag{remarks})"


def _describe_verdict(part: RunRecord, verdict: VerdictRecord, sigma: float) -> Iterator[Template]:
    settings = part.selection.settings
    trial_count = round(FALSE_POSITIVE_RATE / NormalDist().cdf(-verdict.threshold))
    correction = (
        t", with a Bonferroni correction for {trial_count} searches" if trial_count > 1 else t""
    )
    if settings.ages_tried > 1:
        correction += t" over {settings.ages_tried} ages"
    yield (
        t"A gain requires Δ to be negative by {verdict.threshold:.1f}σ, a one-sided test at "
        t"{FALSE_POSITIVE_RATE:.0%}{correction}."
    )
    if any(parse_model(item.family).has_spectrum_term for item in part.families):
        yield (
            t"For the whole spectrum, the root of the likelihood-ratio statistic must pass too, "
            t"and we quote the smaller significance."
        )
    family, standard = mark_code(str(verdict.best_family)), mark_code(settings.standard)
    evidence = t"{abs(sigma):.1f}σ {'better' if sigma >= 0 else 'worse'}"
    if verdict.p_value is not None:
        evidence += t", corrected p = {verdict.p_value:.2g}"
    sample = t"on the sample of {part.n:,} supernovae ({evidence})"
    if verdict.gain:
        yield t"By this test {family} improves on {standard}, {sample}."
    else:
        yield t"No model improves on {standard} by this test: the closest is {family}, {sample}."
    if (verdict.attempts or 1) > 1:
        yield (
            t"This is one of {verdict.attempts} stored analyses with different cuts, settings or "
            t"data; if it was picked from them, p = {verdict.adjusted_p_value:.2g}."
        )


def _describe_other_sample(part: RunRecord, verdict: VerdictRecord) -> Template:
    subject = mark_code(str(verdict.best_family)) if verdict.gain else t"no model"
    return t"On the other sample, of {part.n:,}, {subject} passes the test."


def _describe_power(record: RunRecord) -> Iterator[Template]:
    clauses = []
    for part in record.parts:
        if limits := {item.family: item.gain_limit for item in part.families if item.gain_limit}:
            limit = max(limits.values())
            gains = t"limit it to {limit:.0%}" if limit < 1 else t"exclude no size of gain"
            families = join_phrases([mark_code(family) for family in limits])
            clauses.append(t"the {part.n:,} supernovae {gains} for {families}")
    if not clauses:
        yield t"The power of the test was not estimated, so no size of gain is excluded."
        return
    yield (
        t"The power of the test shows in the largest gain that the data allow, as a fraction of "
        t"σ_pred: at 95% confidence, {join_phrases(clauses, '; ')}."
    )
    for part in record.parts:
        if part.verdict and part.verdict.required_n:
            yield (
                t"The sample of {part.n:,} is too small to decide: finding or excluding a gain of "
                t"{REFERENCE_GAIN:.0%} takes about {part.verdict.required_n:,} supernovae."
            )
