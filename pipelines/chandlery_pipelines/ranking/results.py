"""The results of a run."""

import math
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from chandlery_pipelines.arrays import Floats, Ints, Strings
from chandlery_pipelines.ranking.search.sensitivity import Sensitivity
from chandlery_pipelines.ranking.settings import Settings
from chandlery_pipelines.ranking.status import STATUS_MESSAGES
from chandlery_pipelines.ranking.trained_model import TrainedModel
from chandlery_pipelines.ranking.validation.scoring import ResidualScore

METRIC_NAMES = (
    *("gamma", "gamma_err", "gamma_spread", "sigma_int"),
    *("wrms", "wrms_err", "wrms_spread", "sigma_pred", "sigma_pred_err"),
    *("rho", "delta", "delta_err", "pearson"),
)
"""γ is the last predictor's coefficient, and ``gamma_spread`` its standard deviation over the
training sets. ``pearson`` correlates a model's whole correction with mB - μ(z), as in B11 Fig. 7.
"""
SCORE_DTYPE = np.dtype(
    [("rank", "<i4"), ("n", "<i4"), ("wins", "<i4"), ("status", "i1")]
    + [(name, "<f4") for name in METRIC_NAMES]
)
type ScoreRecords = NDArray[Any]
"""One ``SCORE_DTYPE`` record for each candidate. Without a score, rank is 0 and metrics are NaN."""


@dataclass(frozen=True, slots=True, eq=False)
class CandidateNames:
    """The names of a family's models, encoded as pairs of indices into ``labels``."""

    prefix: str
    labels: tuple[str, ...]
    separator: str
    left: Ints
    right: Ints
    """-1 where a name has no second label."""

    @classmethod
    def from_labels(cls, prefix: str, labels: tuple[str, ...]) -> Self:
        """Build one name from each label."""
        return cls(prefix, labels, "", np.arange(len(labels)), np.full(len(labels), -1))

    def __len__(self) -> int:
        return len(self.left)

    def get_name(self, index: int) -> str:
        left, right = self.left[index], self.right[index]
        suffix = self.separator + self.labels[right] if right >= 0 else ""
        return self.prefix + self.labels[left] + suffix

    def list_names(self) -> list[str]:
        return [self.get_name(index) for index in range(len(self))]


@dataclass(frozen=True, slots=True, eq=False)
class NestedScore(ResidualScore):
    """The score of selecting a winner in each training set and predicting its held-out fold."""

    selections: int
    """The number of training sets that selected a winner: the denominator of ``wins``."""
    repeats: int
    residuals: Floats
    """For each supernova of the run, the mean over the repeats."""
    likelihood_ratio: float | None
    """For the term ``spectrum``: twice the log-likelihood that it adds in the whole sample."""

    @property
    def delta_significance(self) -> float:
        """-Δ in standard errors."""
        # A model that equals the standard one differs from it only by rounding errors.
        return -self.delta / self.delta_err if self.delta_err > 1e-6 else 0.0

    @property
    def significance(self) -> float:
        """The significance of a gain, in standard errors.

        The term ``spectrum`` comes with least-squares slopes, which predict slightly better than
        the standard model's even if w = 0. So its likelihood ratio must be significant too.
        """
        if self.likelihood_ratio is None:
            return self.delta_significance
        return min(self.delta_significance, math.sqrt(self.likelihood_ratio))

    @property
    def monte_carlo_err(self) -> float | None:
        """The error of Δ from the choice of partitions, in mag. None for a single partition."""
        return self.delta_spread / math.sqrt(self.repeats) if self.repeats > 1 else None

    @property
    def is_converged(self) -> bool:
        """False if the Monte Carlo error is known to exceed a third of the statistical one."""
        return (self.monte_carlo_err or 0.0) <= max(self.delta_err / 3, 1e-6)


@dataclass(frozen=True, slots=True, eq=False)
class Winner:
    """The best candidate of a family, trained on the whole sample."""

    model: TrainedModel
    residuals: Floats
    """Held out, for each supernova of the run: the mean over the repeats, NaN where missing."""
    residual_spread: Floats
    """The standard deviation over the repeats."""


@dataclass(frozen=True, slots=True)
class LeaderboardEntry:
    """One candidate's scores, as defined under "Scores" in docs/methods/ranking.md.

    The ``nested_*`` metrics and ``p_value`` apply to the whole family. An undefined value is None.
    """

    family: str
    rank: int | None
    model: str
    n: int
    gamma: float | None
    gamma_err: float | None
    sigma_int: float | None
    wrms: float | None
    wrms_err: float | None
    sigma_pred: float | None
    sigma_pred_err: float | None
    rho: float | None
    delta: float | None
    delta_err: float | None
    nested_wrms: float | None
    nested_wrms_err: float | None
    nested_delta: float | None
    nested_delta_err: float | None
    wins: int | None
    p_value: float | None
    wrms_spread: float | None
    gamma_spread: float | None
    reason: str | None


@dataclass(frozen=True, slots=True, eq=False)
class FamilyRanking:
    """The result for one family or one named model. Named models are ranked among each other."""

    family: str
    candidates: CandidateNames
    scores: ScoreRecords
    nested: NestedScore | None
    p_value: float | None
    """The fraction of permutations whose winner scored at least as well."""
    winner: Winner | None
    sensitivity: Sensitivity | None = None
    """None if the family takes no part in the verdict."""

    def list_entries(self, top: int | None = None) -> list[LeaderboardEntry]:
        """List the ``top`` candidates by rank, with unscored ones last."""
        order = np.lexsort((self.scores["rank"], self.scores["rank"] == 0))
        return [self._build_entry(index) for index in order[:top]]

    def _build_entry(self, index: int) -> LeaderboardEntry:
        score, nested = self.scores[index], self.nested
        # str() gives the shortest decimal that identifies a float32.
        metrics = {name: float(str(score[name])) for name in METRIC_NAMES if name != "pearson"}
        for name in "wrms", "wrms_err", "delta", "delta_err":
            metrics[f"nested_{name}"] = getattr(nested, name, math.nan)
        return LeaderboardEntry(
            family=self.family,
            rank=int(score["rank"]) or None,
            model=self.candidates.get_name(index),
            n=int(score["n"]),
            wins=int(score["wins"]) if nested and nested.selections else None,
            p_value=self.p_value,
            reason=STATUS_MESSAGES[score["status"]],
            **{name: None if math.isnan(value) else value for name, value in metrics.items()},
        )


class Outcome(StrEnum):
    """The values are stored."""

    GAIN = "gain"
    NO_GAIN = "no gain"
    TOO_SMALL = "too small"


@dataclass(frozen=True, slots=True, kw_only=True)
class Verdict:
    """Whether any family beats the standard model, corrected for selection and multiple tests.

    Attributes
    ----------
    outcome : Outcome or None
        A gain if ``sigma`` reaches ``threshold``. Otherwise no gain if ``gain_limit`` is at most
        0.3, or else too small a sample. None without nested cross-validation.
    family : str or None
        The family with the highest ``sigma``.
    sigma : float or None
        Its nested gain in standard errors, positive if it is better than the standard model.
    threshold : float
        The significance that a gain requires, in standard errors.
    trials : int
        The number of families times the number of ages.
    p_value : float or None
        The one-sided p-value of ``sigma``, corrected for ``trials``.
    permutation_p : float or None
        The smallest permutation p-value of any family, corrected for the number of such tests.
    monte_carlo_err : float or None
        The error of that family's nested Δ from the choice of partitions, in magnitudes.
    gain_limit : float or None
        The 95% upper limit on the fraction of σ_pred that a model of any family removes.
    required_size : int or None
        If the sample is too small, an estimate of the number of supernovae that would suffice.
    attempt_count : int or None
        The number of analyses of the same question, this one included, if it is known.
    adjusted_p_value : float or None
        ``p_value`` corrected for ``attempt_count``.
    text : str
        The verdict in words.
    """

    outcome: Outcome | None = None
    family: str | None = None
    sigma: float | None = None
    threshold: float
    trials: int
    p_value: float | None = None
    permutation_p: float | None = None
    monte_carlo_err: float | None = None
    gain_limit: float | None = None
    required_size: int | None = None
    attempt_count: int | None = None
    adjusted_p_value: float | None = None
    text: str = ""

    @property
    def gain(self) -> bool:
        return self.outcome is Outcome.GAIN


@dataclass(frozen=True, slots=True, eq=False)
class RunResult:
    """The result of ``rank`` or ``compare``.

    Attributes
    ----------
    settings : Settings
        The settings that were used.
    names : array of str
        The supernovae that were used, sorted.
    left_out : array of str
        The supernovae that were excluded because they lack an input of some model.
    standard : FamilyRanking
        The result for the standard model.
    rankings : tuple of FamilyRanking
        The result for each other family or model, in the order requested.
    verdict : Verdict or None
        None if no family was scanned and no named model was eligible for the test.
    """

    settings: Settings
    names: Strings
    left_out: Strings
    standard: FamilyRanking
    rankings: tuple[FamilyRanking, ...]
    verdict: Verdict | None

    def rows(self, top: int | None = 5) -> list[LeaderboardEntry]:
        """List the leaderboard.

        Parameters
        ----------
        top : int or None
            The maximum number of candidates of each family, or None for all.

        Returns
        -------
        list of LeaderboardEntry
            Each family's candidates by rank, then the standard model. Scatters are in magnitudes.
        """
        rankings = (*self.rankings, self.standard)
        return [entry for ranking in rankings for entry in ranking.list_entries(top)]
