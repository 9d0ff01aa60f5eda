"""The sentences of a methods paragraph on the models and their validation."""

from collections.abc import Iterator
from string.templatelib import Template

from chandlery.publishing import papers
from chandlery.publishing.markup import COLOR, X1, Markup, cite_papers, join_phrases, mark_code
from chandlery.publishing.record import RunRecord
from chandlery.ranking.inputs.requirements import InputRequirements
from chandlery_pipelines.ranking.models import MASS_STEP, parse_model

_EQUATION = Markup(
    "μ = mB - M + α x1 - β c + Σ γ S", r"$\mu = m_B - M + \alpha x_1 - \beta c + \sum \gamma S$"
)
_H0 = Markup("H0", "$H_0$")
_MASS_STEP_MASS = Markup("10^10 solar masses", r"$10^{10}\,M_\odot$")


def iter_model_sentences(record: RunRecord) -> Iterator[Template]:
    settings = record.selection.settings
    yield (
        t"We modelled the distance modulus as {_EQUATION}{cite_papers([papers.BLONDIN_2011])}, "
        t"where a model has the terms in its name, and S is any further predictor."
    )
    velocities = t"an rms peculiar velocity of {settings.v_pec:g} km/s"
    if settings.correct_velocities:
        velocities = (
            t"redshifts corrected for the known peculiar velocities, whose stated errors replace "
            t"an rms of {settings.v_pec:g} km/s"
        )
    yield (
        t"Hubble residuals are for flat ΛCDM with Ω_m = {settings.omega_m:g} and {_H0} = "
        t"{settings.h0:g} km/s/Mpc, with {velocities}."
    )
    models = [
        t"{mark_code(item.family)} ({item.candidates:,} candidates)"
        if parse_model(item.family).is_family
        else mark_code(item.family)
        for part in record.parts
        for item in part.families[:-1]
    ]
    standard = mark_code(settings.standard)
    if models:
        yield t"We compared {join_phrases(models)} with the standard model, {standard}."
    yield from _define_predictors(record)
    yield from _describe_validation(record)


def _define_predictors(record: RunRecord) -> Iterator[Template]:
    settings, cuts = record.selection.settings, record.sample_cuts
    names = [*(model for part in record.parts for model in part.models), settings.standard]
    requirements = InputRequirements.from_models(names)
    if requirements.ratios:
        bins = t" of {settings.bin_width:g} km/s" if cuts else t""
        yield (
            t"{mark_code('R')} is the ratio of the fluxes in two rest-frame bins{bins}"
            t"{cite_papers([papers.BAILEY_2009])}, and {mark_code('Rc')} is that ratio after a "
            t"correction for {COLOR}."
        )
    if settings.correct_drift:
        yield t"Each spectrum was first moved to the centre of the age window, bin by bin."
    if requirements.all_indicators:
        kind = "line indicator" if cuts else "indicator in the table"
        yield (
            t"In a family, {mark_code('S')} stands for each {kind}, which is scored, like the "
            t"standard model beside it, on the supernovae that have it."
        )
    if requirements.whole_spectrum:
        yield (
            t"The term {mark_code('spectrum')} is a weighted sum, with a Gaussian prior on the "
            t"weights, of the logarithmic fluxes in all bins, after their trends with wavelength, "
            t"phase, {X1} and {COLOR} are removed."
        )
    if any("basis" in part.provenance for part in record.parts):
        yield (
            t"The light-curve shape parameters are from a functional principal component analysis"
            t"{cite_papers([papers.HE_2018])}."
        )
    if requirements.mass_step:
        yield t"The term {mark_code(MASS_STEP)} is a step at a host mass of {_MASS_STEP_MASS}."


def _describe_validation(record: RunRecord) -> Iterator[Template]:
    settings = record.selection.settings
    if settings.in_sample:
        method = t"on the supernovae that it was fitted to, without cross-validation"
    elif settings.folds in ("loo", record.n) and (settings.folds == "loo" or not record.companion):
        method = t"by leave-one-out cross-validation"
    else:
        repeats = t", repeated {settings.repeats} times" if settings.repeats > 1 else t""
        method = t"by {settings.folds}-fold cross-validation{repeats} (seed {settings.seed})"
    yield (
        t"We scored each model {method}. WRMS is the weighted rms of its residuals, σ_pred their "
        t"intrinsic scatter, and Δ its σ_pred minus the standard model's."
    )
    searches = [
        item
        for part in record.parts
        for item in part.families
        if item.nested_wrms is not None and parse_model(item.family).is_family
    ]
    if searches:
        yield (
            t"To allow for the search, each training set chose its own best candidate of a family, "
            t"which then predicted the held-out supernovae (nested cross-validation)."
        )
    counts = [item.nested_repeats or 0 for part in record.parts for item in part.families]
    if max(counts) > settings.repeats:
        yield t"Nested scores have up to {max(counts)} repeats, to lower their Monte Carlo error."
