"""The test of whether any family beats the standard model, corrected for the search."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from statistics import NormalDist

from chandlery_pipelines.ranking.results import FamilyRanking, NestedScore, Outcome, Verdict
from chandlery_pipelines.ranking.search.sensitivity import Sensitivity

FALSE_POSITIVE_RATE = 0.05
"""The family-wise error rate of the verdict, over all families and ages."""
REFERENCE_GAIN = 0.3
"""A sample that neither finds a gain nor excludes this fraction of σ_pred is too small."""

_DETECTION_MARGIN = NormalDist().inv_cdf(0.8)
"""A gain is found in 80% of samples if its expected significance exceeds the threshold by this."""
_MIN_SUGGESTIVE_SIGMA = 1.0


@dataclass(frozen=True, slots=True)
class _Test:
    family: str
    nested: NestedScore
    sensitivity: Sensitivity
    n: int

    def estimate_required_size(self, threshold: float) -> int:
        """Return a size that would find ``REFERENCE_GAIN``, or exclude it if the result holds."""
        to_find = self.sensitivity.estimate_sample_size(
            REFERENCE_GAIN, threshold + _DETECTION_MARGIN
        )
        if self.sensitivity.gain_limit >= 1 and to_find > self.n:
            return _round_up(to_find)  # no gain is excluded, so there is no limit to extrapolate
        to_exclude = self.n * (self.sensitivity.gain_limit / REFERENCE_GAIN) ** 2
        return _round_up(max(to_find, to_exclude))


def compute_threshold(trial_count: int) -> float:
    """Return the significance that a gain requires: one-sided, with Bonferroni's correction."""
    return NormalDist().inv_cdf(1 - FALSE_POSITIVE_RATE / trial_count)


def compute_verdict(
    rankings: Sequence[FamilyRanking],
    ages_tried: int = 1,
    standard: str = "x1+c",
    other_family_count: int = 0,
) -> Verdict:
    """Test each family's nested Δ. The families may have been scored on different samples.

    The threshold also allows for ``other_family_count`` families that are not in ``rankings``.
    """
    trials = max(1, len(rankings) + other_family_count) * ages_tried
    p_values = [ranking.p_value for ranking in rankings if ranking.p_value is not None]
    verdict = Verdict(
        threshold=compute_threshold(trials),
        trials=trials,
        permutation_p=min(1.0, len(p_values) * ages_tried * min(p_values)) if p_values else None,
    )
    tests = [
        _Test(ranking.family, ranking.nested, ranking.sensitivity, len(ranking.nested.residuals))
        for ranking in rankings
        if ranking.nested and ranking.sensitivity
    ]
    if tests:
        verdict = _decide_outcome(verdict, tests, standard)
    elif any(ranking.winner for ranking in rankings):
        text = (
            "No verdict without nested cross-validation: the winners were chosen on these same "
            "supernovae, so their scores flatter them."
        )
        verdict = replace(verdict, text=text)
    else:
        verdict = replace(verdict, text="No verdict, as no candidate could be scored.")
    if p_values:
        family = next(ranking.family for ranking in rankings if ranking.p_value == min(p_values))
        sentence = (
            f" Permutation test of whether the spectra hold information beyond x1 and c: "
            f"p = {verdict.permutation_p:.2g}, from {family}."
        )
        verdict = replace(verdict, text=verdict.text + sentence)
    return verdict


def account_for_attempts(verdict: Verdict, attempt_count: int) -> Verdict:
    """Correct the p-value for ``attempt_count`` analyses of one question, this one included."""
    if verdict.p_value is None:
        return verdict
    adjusted_p_value = min(1.0, attempt_count * verdict.p_value)
    sentence = " No other stored run has asked this question."
    if attempt_count > 1:
        sentence = (
            f" {attempt_count} stored runs, counting this one, have asked this question with "
            "different cuts, settings or data: if this one was picked from them, "
            f"p = {adjusted_p_value:.2g}"
        )
        is_overturned = verdict.gain and adjusted_p_value > FALSE_POSITIVE_RATE
        sentence += ", and the gain is not significant." if is_overturned else "."
    return replace(
        verdict,
        attempt_count=attempt_count,
        adjusted_p_value=adjusted_p_value,
        text=verdict.text + sentence,
    )


def _decide_outcome(verdict: Verdict, tests: Sequence[_Test], standard: str) -> Verdict:
    best = max(tests, key=lambda test: test.nested.significance)
    sigma, threshold = best.nested.significance, verdict.threshold
    gain_limit = max(test.sensitivity.gain_limit for test in tests)
    required_size = None
    if sigma >= threshold:
        outcome, conclusion = Outcome.GAIN, f"{best.family} beats {standard} after selection."
    elif gain_limit <= REFERENCE_GAIN:
        outcome = Outcome.NO_GAIN
        conclusion = (
            f"No gain above {gain_limit:.0%}: no family beats {standard} after selection, and one "
            "that lowers its σ_pred by more than that is excluded at 95% confidence."
        )
    else:
        outcome = Outcome.TOO_SMALL
        required_size, requirements = _describe_requirements(tests, threshold)
        conclusion = (
            f"Too small a sample to tell whether any family beats {standard}. {requirements}"
        )
    verdict = replace(
        verdict,
        outcome=outcome,
        family=best.family,
        sigma=sigma,
        p_value=min(1.0, verdict.trials * NormalDist().cdf(-sigma)),
        monte_carlo_err=best.nested.monte_carlo_err,
        gain_limit=gain_limit,
        required_size=required_size,
    )
    return replace(verdict, text=f"{conclusion} {_describe_best_test(verdict, best)}")


def _describe_requirements(tests: Sequence[_Test], threshold: float) -> tuple[int, str]:
    """Return the largest required size, and a sentence on the weakest limit of each sample."""
    sizes, clauses = [], []
    for n in dict.fromkeys(test.n for test in tests):
        group = [test for test in tests if test.n == n]
        weakest = max(group, key=lambda test: test.sensitivity.gain_limit)
        subject = ", ".join(test.family for test in group)
        if weakest.sensitivity.gain_limit > REFERENCE_GAIN:
            sizes.append(weakest.estimate_required_size(threshold))
            clauses.append(f"takes about {sizes[-1]:,} supernovae for {subject} (now {n:,})")
        else:
            limit = weakest.sensitivity.gain_limit
            clauses.append(f"is done for {subject}, where {n:,} exclude one above {limit:.0%}")
    sentence = (
        f"To find or exclude a gain of {REFERENCE_GAIN:.0%} in σ_pred {', and '.join(clauses)}."
    )
    return max(sizes), sentence


def _describe_best_test(verdict: Verdict, best: _Test) -> str:
    nested = best.nested
    subject = "On" if verdict.gain else f"The closest is {best.family}: on"
    monte_carlo = (
        "one partition, so no Monte Carlo error"
        if nested.monte_carlo_err is None
        else f"Monte Carlo error {nested.monte_carlo_err:.4f} mag"
    )
    trials_clause = f", allowing for {verdict.trials} searches" if verdict.trials > 1 else ""
    sentences = [
        f"{subject} {nested.n:,} supernovae its σ_pred is {abs(nested.delta):.3f} ± "
        f"{nested.delta_err:.3f} mag {'lower' if nested.delta < 0 else 'higher'} "
        f"({abs(nested.delta_significance):.1f}σ; {monte_carlo}), with a nested WRMS of "
        f"{nested.wrms:.3f} mag.",
        f"A gain needs it {verdict.threshold:.1f}σ lower{trials_clause}; "
        f"p = {verdict.p_value:.2g}.",
    ]
    if nested.significance < nested.delta_significance:
        sentences.append(
            f"That is the p-value of its likelihood ratio ({nested.significance:.1f}σ), "
            "which must pass the same test."
        )
    elif _MIN_SUGGESTIVE_SIGMA <= nested.significance < verdict.threshold:
        size = nested.n * ((verdict.threshold + _DETECTION_MARGIN) / nested.significance) ** 2
        sentences.append(f"A difference of that size takes about {_round_up(size):,} to confirm.")
    if not nested.is_converged:
        sentences.append("The Monte Carlo error is above a third of the error: add repeats.")
    return " ".join(sentences)


def _round_up(size: float) -> int:
    """Round up to two significant digits."""
    unit = 10 ** max(0, math.floor(math.log10(size)) - 1)
    return math.ceil(size / unit) * unit
