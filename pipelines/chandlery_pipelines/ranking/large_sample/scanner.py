"""A ratio scan that fits exactly only the candidates for which the shortcuts do not suffice."""

from functools import cached_property

import numpy as np

from chandlery_pipelines.arrays import Bools, Floats, Ints
from chandlery_pipelines.jit.lanes import LANE_COUNT, allocate_blocks
from chandlery_pipelines.ranking.fitting.penalty import build_kernel_penalty
from chandlery_pipelines.ranking.fitting.trainer import Trainer
from chandlery_pipelines.ranking.large_sample.expansion import (
    ExpandedFits,
    expand_fits,
    fill_held_out_residuals,
)
from chandlery_pipelines.ranking.large_sample.fold_rows import FoldRows, group_rows_by_fold
from chandlery_pipelines.ranking.large_sample.selection_bound import SelectionBound
from chandlery_pipelines.ranking.predictors.ratios import compute_log_shapes
from chandlery_pipelines.ranking.predictors.terms import PreparedSample, find_complete_rows
from chandlery_pipelines.ranking.results import SCORE_DTYPE, ScoreRecords
from chandlery_pipelines.ranking.search.families import Family
from chandlery_pipelines.ranking.search.scanner import (
    CandidateBatch,
    ChunkResult,
    Scanner,
    find_eligible_rows,
    split_batches,
)
from chandlery_pipelines.ranking.status import CandidateStatus
from chandlery_pipelines.ranking.validation.cross_validation import (
    CrossValidation,
    build_kernel_table,
)
from chandlery_pipelines.ranking.validation.folds import MIN_LARGE_SAMPLE_SIZE, Partitions

_MAX_SCORED_STEP_LENGTH = 0.1
"""In standard errors of the smallest large sample. A candidate with a longer second step is scored
by exact fits."""
_MAX_STEP_SCALE = 2.5
"""A larger sample has smaller standard errors, so its limit is up to this many times as high."""
_NEAR_TIE_MARGIN = 0.2
"""In σ_pred (mag) times the sample size: a Δχ² of about 3, well above an estimate's error."""
_PRESELECTION_SIZE = 64
_MAX_BATCH_RESIDUALS = 800_000


class LargeSampleScanner(Scanner):
    """Scans the ratios of a large sample with shortcuts, and anything else as ``Scanner`` does.

    A few favorites set the score to beat in each training set. A candidate that might beat it, by
    ``selection_bound``, is a contender and is fitted exactly. The others are only scored, from
    ``expansion`` if that is accurate. The favorites belong to the whole family, so a selection can
    be outside the candidates that were asked for.
    """

    def __init__(self, data: PreparedSample, partitions: Partitions) -> None:
        super().__init__(data, partitions)
        self._preselections: dict[str, tuple[Ints, Floats]] = {}
        self._favorites: dict[tuple[str, bytes], tuple[Ints, ChunkResult]] = {}

    @cached_property
    def _fold_rows(self) -> FoldRows:
        return group_rows_by_fold(self.partitions.outer)

    def scan_candidates(
        self, family: Family, indices: Ints, nested: Bools | bool, scored: bool = True
    ) -> ChunkResult:
        if not self._has_shortcuts(family):
            return super().scan_candidates(family, indices, nested, scored)
        cells, bound = np.broadcast_to(nested, self.partitions.shape), None
        if cells.any():
            sigma_pred = self._get_favorites(family, cells)[1].selections[..., 0]
            bound = SelectionBound(family, self.partitions.outer, sigma_pred)
        scores, step_lengths, is_contender = self._expand_candidates(family, indices, bound, scored)
        is_contender &= cells[..., None]
        if scored:
            may_win = (
                is_contender.any(axis=(0, 1)) if bound else self._find_near_best(family, scores)
            )
            step_lengths[may_win & (step_lengths != 0)] = np.inf
            self._rescore_inexact(family, indices, scores, step_lengths)
        if bound is None:
            return ChunkResult(scores, np.full((*cells.shape, 3), np.nan))
        return ChunkResult(scores, self._select_winners(family, indices, cells, is_contender))

    def _has_shortcuts(self, family: Family) -> bool:
        model, partitions = family.model, self.partitions
        return (
            len(self.data.sample) >= MIN_LARGE_SAMPLE_SIZE
            and model.is_family
            and not (model.scans_indicators or model.needs_shape)
            and np.array_equal(partitions.inner, partitions.outer)
            and bool(find_complete_rows([self.data.magnitude, *family.fixed_terms]).all())
        )

    def _get_preselection(self, family: Family) -> tuple[Ints, Floats]:
        """Return promising candidates of the whole family, and their estimated σ_pred."""
        if (name := family.model.name) not in self._preselections:
            indices = _preselect_ratios(family, self.standard_score.sigma_pred)
            scores, _, _ = self._expand_candidates(family, indices, None, scored=True)
            self._preselections[name] = indices, scores["sigma_pred"]
        return self._preselections[name]

    def _find_near_best(self, family: Family, scores: ScoreRecords) -> Bools:
        """Flag the candidates that might rank first, in a scan without nested selections."""
        best = np.nanmin(self._get_preselection(family)[1], initial=np.inf)
        return scores["sigma_pred"] < best + _NEAR_TIE_MARGIN / len(self.data.sample)

    def _get_favorites(self, family: Family, cells: Bools) -> tuple[Ints, ChunkResult]:
        """Return one block of likely winners, and the exact selections among them in ``cells``."""
        if (key := (family.model.name, cells.tobytes())) not in self._favorites:
            indices, sigma_pred = self._get_preselection(family)
            favorites = np.sort(indices[np.argsort(sigma_pred)[:LANE_COUNT]])
            result = super().scan_candidates(family, favorites, cells, scored=False)
            self._favorites[key] = favorites, result
        return self._favorites[key]

    def _select_winners(
        self, family: Family, indices: Ints, cells: Bools, is_contender: Bools
    ) -> Floats:
        """Return ``ChunkResult.selections``, among the favorites and the contenders."""
        favorites, favorite_result = self._get_favorites(family, cells)
        columns = np.flatnonzero(is_contender.any(axis=(0, 1)) & ~np.isin(indices, favorites))
        results = [favorite_result]
        for block, _ in split_batches(columns, LANE_COUNT):
            block_cells = is_contender[..., block].any(axis=-1)
            results.append(super().scan_candidates(family, indices[block], block_cells, False))
        return ChunkResult.merge_results(results).selections

    def _expand_candidates(
        self, family: Family, indices: Ints, bound: SelectionBound | None, scored: bool
    ) -> tuple[ScoreRecords, Floats, Bools]:
        """Return the scores, the lengths of the second steps, and where ``bound`` allows a win.

        The length is 0 for a candidate that has no score whatever its training sets give.
        """
        scores = np.zeros(len(indices) * scored, SCORE_DTYPE)
        step_lengths = np.zeros(len(indices))
        is_contender = np.zeros((*self.partitions.shape, len(indices)), bool)
        folds, stop, complete_table = self.partitions.outer, 0, None
        batch_size = max(_MAX_BATCH_RESIDUALS // folds.size, 2 * LANE_COUNT)
        # The large arrays serve all batches: new ones would cost a page fault for every 4 kB.
        residuals = allocate_blocks(batch_size // LANE_COUNT, *folds.shape)
        for batch_indices, padded in split_batches(indices, batch_size):
            count = len(batch_indices)
            columns, stop = slice(stop, stop + count), stop + count
            terms = family.build_terms(padded)
            row_counts, status, present = find_eligible_rows(family, terms, len(padded))
            p, table = len(terms), build_kernel_table(self.data, terms, present, complete_table)
            complete_table = table if present.all() else None
            full_fit = Trainer(p, table, build_kernel_penalty(self.data, terms, 0.0)).full_fit
            expanded = expand_fits(p, table, full_fit, self._fold_rows)
            lengths = np.where(np.isnan(full_fit[:, 0]), 0.0, expanded.step_lengths)
            step_lengths[columns] = lengths.ravel()[:count]
            if bound:
                is_eligible = status == CandidateStatus.SCORED
                contenders = bound.find_contenders(terms[-1].measured, expanded) & is_eligible
                is_contender[..., columns] = contenders[..., :count]
            if scored:
                validation = self._build_validation(
                    table, full_fit, expanded, residuals[: len(table)]
                )
                standard = self._standard_validation
                batch = CandidateBatch(
                    padded, terms, row_counts, status, present, validation, standard
                )
                scores[columns] = self._score_batch(family, batch)[:count]
        return scores, step_lengths, is_contender

    def _build_validation(
        self, table: Floats, full_fit: Floats, expanded: ExpandedFits, residuals: Floats
    ) -> CrossValidation:
        """``residuals`` is overwritten."""
        fits = expanded.outer_fits
        fill_held_out_residuals(table, fits, self.partitions.outer, residuals)
        return CrossValidation(
            full_fit=full_fit,
            residuals=residuals,
            gammas=fits[..., -3, :].copy(),
            inner_scores=np.empty((len(table), 0, 0, 2, LANE_COUNT)),
            eta=np.zeros((len(table), LANE_COUNT)),
        )

    def _rescore_inexact(
        self, family: Family, indices: Ints, scores: ScoreRecords, step_lengths: Floats
    ) -> None:
        """Overwrite the ``scores`` whose expansion is not accurate enough."""
        scale = min((len(self.data.sample) / MIN_LARGE_SAMPLE_SIZE) ** 0.5, _MAX_STEP_SCALE)
        columns = np.flatnonzero(~(step_lengths < scale * _MAX_SCORED_STEP_LENGTH))
        if columns.size:
            # A block iterates until its slowest lane converges, so similar candidates share one.
            columns = columns[np.argsort(step_lengths[columns])]
            scores[columns] = super().scan_candidates(family, indices[columns], False).scores


def _preselect_ratios(family: Family, sigma_pred: float) -> Ints:
    """Return the ratios whose logarithm lowers χ² most. A poor choice costs only time.

    The logarithm is a difference of two bins, so the bins' covariance matrix gives all the fits.
    """
    data, spectra = family.data, family.data.ratios.spectra
    rows = np.searchsorted(data.sample.names, spectra.owner)
    flux = spectra.corrected if family.model.wildcards[0] == "Rc" else spectra.flux
    log_flux = np.ma.masked_invalid(compute_log_shapes(flux[:, data.scanned_bins]))
    columns = np.column_stack([log_flux.anom(axis=0).filled(0.0), data.uncorrected[rows]])
    root_weights = (data.noise[rows, None] + sigma_pred**2) ** -0.5
    basis = np.linalg.qr(root_weights * data.build_design(family.fixed_terms)[rows]).Q
    columns *= root_weights
    columns -= basis @ (basis.T @ columns)
    moments, a, b = columns.T @ columns, family.candidates.left, family.candidates.right
    spread = moments[a, a] + moments[b, b] - 2 * moments[a, b]
    with np.errstate(divide="ignore", invalid="ignore"):
        chi2_change = -((moments[-1, a] - moments[-1, b]) ** 2) / spread
    return np.sort(np.argsort(chi2_change)[:_PRESELECTION_SIZE])
